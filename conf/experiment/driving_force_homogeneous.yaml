# @package _global_
# The first baseline of Table 4.1: one affine force for the whole area.
defaults:
  - driving_force_printed

method:
  components: 1
