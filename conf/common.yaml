defaults:
  - data: default
  - _self_
  - override /hydra/job_logging: none

out: outputs/${hydra:job.config_name}/${now:%Y-%m-%d_%H-%M-%S-%f}  # folder for the results
overwrite: false  # replace results that the folder already holds
seed: 0
device: auto  # a GPU if there is one

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
  callbacks:
    results: {_target_: gmm_torch.cli.sweep.Results}
  job_logging:
    version: 1
    formatters: {plain: {format: "%(message)s"}}
    handlers: {console: {class: logging.StreamHandler, formatter: plain, stream: ext://sys.stderr}}
    root: {level: WARNING, handlers: [console]}
    loggers: {gmm_torch: {level: INFO}}
  help:
    template: |
      Choices, as group=choice:
      $APP_CONFIG_GROUPS
      Settings, as key=value:
      $CONFIG
