# @package _global_
# Section 3.5.2: boxes sorted along their motion, and chi-square on their features. Give data.video.
defaults:
  - override /method: dtim

method:
  roles: motion
  interactions: [chi_square]
  views: 1
