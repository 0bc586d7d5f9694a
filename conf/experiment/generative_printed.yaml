# @package _global_
# Chapter 6 as printed: 50,000 synthesised patterns and views, each matched by assignment.
defaults:
  - override /method: generative

method:
  inference: monte_carlo
