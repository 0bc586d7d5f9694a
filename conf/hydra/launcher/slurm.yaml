# A sweep as one Slurm job array, a GPU a job: gmm-torch evaluate -m hydra/launcher=slurm ...
# Change any of these as hydra.launcher.NAME=VALUE.
defaults:
  - submitit_slurm

name: gmm-torch
partition: null
timeout_min: 60
cpus_per_task: 4
gpus_per_node: 1  # null for CPUs alone
mem_gb: 16
array_parallelism: 32
