# @package _global_
# The S-distance alone.
defaults:
  - override /method: energy

method:
  form: none
  motion: action
  size: true
