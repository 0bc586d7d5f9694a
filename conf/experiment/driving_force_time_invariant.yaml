# @package _global_
# The second baseline of Table 4.1: fields that do not change with time.
defaults:
  - driving_force_printed

method:
  degree: 0
