# @package _global_
# The baseline with Gaussian support vector machines, one against one.
defaults:
  - override /method: dtim

method:
  roles: position
  classifier: svm
