defaults:
  - common
  - _self_

model: null  # a model.ckpt that fit wrote
