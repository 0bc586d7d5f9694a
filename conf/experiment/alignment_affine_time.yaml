# @package _global_
# The first baseline of Table 5.1: an offset and a rate in place of the warp.
defaults:
  - override /method: alignment

method:
  correspondence: ids
  robust: false
  rounds: 1
  time: affine
