defaults:
  - common
  - method: dtim
  - _self_
  - experiment: null

folds: 5
split_by: null  # a column, such as game, whose values each stay in one fold
