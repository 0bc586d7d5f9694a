defaults:
  - common
  - _self_

model: null  # a model.ckpt that fit wrote
devices: 1  # GPUs, or CPU processes, that share the clips
