# @package _global_
# The second baseline of Table 5.1: dynamic time warping and a spatial fit in turn.
defaults:
  - override /method: alignment

method:
  correspondence: ids
  robust: false
  start: first
  rounds: 1
  particles: 1
  iterations: 0
  finish: dtw
