# @package _global_
# The baseline that takes the class of the nearest interaction matrix.
defaults:
  - override /method: dtim

method:
  roles: position
  classifier: nearest
