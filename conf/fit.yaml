defaults:
  - common
  - method: dtim
  - _self_
  - experiment: null

devices: 1  # GPUs, or CPU processes, that each draw a batch for every step
trainer: {}  # further arguments of Lightning's Trainer, as trainer.NAME=VALUE
