# @package _global_
# The motion pathway alone: DTW between energy signatures.
defaults:
  - override /method: energy

method:
  form: none
