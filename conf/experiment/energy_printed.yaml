# @package _global_
# Algorithm 1 as printed: each pathway is gated by Tukey's test, and the similarities are multiplied.
defaults:
  - override /method: energy

method:
  fusion: product
