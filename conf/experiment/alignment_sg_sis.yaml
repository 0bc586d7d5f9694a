# @package _global_
# Li's Algorithm 2 as in section 5.6: 1,000 particles, a warp of 20 values, no Gauss-Newton.
defaults:
  - override /method: alignment

method:
  correspondence: ids
  robust: false
  start: first
  rounds: 1
  proposal: sg-sis
  particles: 1000
  iterations: 19
  knots: 20
  instants: 20
  step: 0.5
  finish: none
