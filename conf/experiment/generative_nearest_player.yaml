# @package _global_
# The baseline that gives each synthesised track its nearest, in place of the assignment.
defaults:
  - override /method: generative

method:
  inference: monte_carlo
  matching: nearest
