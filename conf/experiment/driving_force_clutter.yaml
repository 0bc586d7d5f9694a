# @package _global_
# Section 4.6: learn from clean examples of a pattern, then find it anywhere in a cluttered view.
defaults:
  - override /method: driving_force

method:
  score: background
  placements: 384
  directions: 1
  draws: 1
  components: 10
  degree: 1
  instants: 8
  join: false
  rounds: 0
  steps: 0
