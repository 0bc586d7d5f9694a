# @package _global_
# The form pathway alone.
defaults:
  - override /method: energy

method:
  motion: none
