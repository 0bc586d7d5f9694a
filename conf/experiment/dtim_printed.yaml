# @package _global_
# Chapter 3 as printed: tracks sorted by position, a learned kernel on distances, and the boosted density.
defaults:
  - override /method: dtim

method:
  roles: position
