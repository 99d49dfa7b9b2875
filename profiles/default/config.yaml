# Snakemake reads this for every run.
# Result paths carry a hash of all that made them, so parameters and code need not be compared.
rerun-triggers: software-env
# A job's result file is written last and atomically, so one that exists is whole. Forcing it again
# after a kill would make Snakemake overlook the unfinished jobs behind it.
ignore-incomplete: true
keep-going: true
scheduler: greedy
show-failed-logs: true
