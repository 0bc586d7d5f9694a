# @package _global_
# Section 6.5 as printed: nearest words in 16 blocks, kernel-weighted curves by formation, the sum of angles.
defaults:
  - override /method: nacc

method:
  soft: false
  formations: 4
  time_bandwidth: 0.5
  space_bandwidth: 0.5
  rank: 0
  copies: 3
