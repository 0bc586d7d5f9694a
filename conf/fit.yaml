defaults:
  - common
  - method: dtim
  - _self_
  - experiment: null

trainer: {}  # further arguments of Lightning's Trainer, as trainer.NAME=VALUE
