# Snakemake reads this for every run.
# Result paths carry a hash of all that made them, so parameters and code need not be compared.
rerun-triggers: software-env
rerun-incomplete: true
keep-going: true
scheduler: greedy
show-failed-logs: true
