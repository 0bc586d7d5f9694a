# @package _global_
# The baseline of Tables 3.3 to 3.6: the identity in place of the learned kernel.
defaults:
  - override /method: dtim

method:
  roles: position
  kernel: identity
