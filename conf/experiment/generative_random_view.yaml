# @package _global_
# The baseline that draws training views in place of the mixture over views.
defaults:
  - override /method: generative

method:
  inference: monte_carlo
  view_source: training
