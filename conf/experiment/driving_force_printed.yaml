# @package _global_
# Chapter 4 as printed: fields that evolve along lines, drawn from the process, vote by their errors.
# Clips must all face one way. Add method.count=11 for the thesis's known count.
defaults:
  - override /method: driving_force

method:
  score: discrepancy
  degree: 1
  draws: 64
  directions: 1
  copies: 25
  repulsion: 1.0
  replication: 0.05
  instants: 8
  join: false
  rounds: 0
  steps: 0
