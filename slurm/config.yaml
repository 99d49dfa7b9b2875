# The profile behind `snakemake --profile slurm`. Your account and partitions go in site.yaml.
executor: slurm
jobs: 100
cores: 1000
local-cores: 2
retries: 3
latency-wait: 60
slurm-init-seconds-before-status-checks: 10
slurm-requeue: true
slurm-status-command: squeue
