# @package _global_
# The third baseline of Table 4.1: one linear time-invariant system, x' = A x + b, for all participants.
defaults:
  - driving_force_printed

method:
  components: 1
  degree: 0
  draws: 1
  copies: 0
  repulsion: 0.0
  replication: 0.0
