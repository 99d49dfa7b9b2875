import os
import sys
from dataclasses import asdict
from pathlib import Path

from qview.config import refuse_repeated_keys
from qview.errors import QviewError
from qview.planning import Plan
from qview.planning.cluster import Site, recall, remember

try:
    if workflow.is_main_process:
        refuse_repeated_keys(workflow.configfiles)
        plan = Plan(config)
        logger.info(plan.disk_notice())
    else:
        plan = Plan(recall())
    site = Site.read(Path("slurm/site.yaml"))
except QviewError as error:
    sys.exit(str(error))

# Jobs inherit these. Left alone, glibc returns each training step's memory and faults it in again.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 << 20))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(1 << 30))

ROOT = plan.root
ENVIRONMENT = "../../environment.yml"


wildcard_constraints:
    name="[^/]+",
    shard=r"\d+-of-\d+",


onstart:
    remember(config)


class Stage:
    """Looks up, for a rule's wildcards, the job that the plan holds under that result path."""

    def __init__(self, result):
        self.result = result

    def planned(self, wildcards):
        return self.result.format(**wildcards)

    def needs(self, wildcards):
        """Paths say what made them, so a newer input is no reason to run again."""
        return [ancient(path) for path in plan.jobs[self.planned(wildcards)].needs]

    def job(self, wildcards):
        return asdict(plan.jobs[self.planned(wildcards)])

    def threads(self, wildcards):
        return plan.demands[self.planned(wildcards)].threads

    def resources(self):
        """Memory and time grow with each attempt."""

        def demand(wildcards):
            return plan.demands[self.planned(wildcards)]

        return {
            "mem_mb": lambda wildcards, attempt: demand(wildcards).mem_mb * attempt,
            "runtime": lambda wildcards, attempt: demand(wildcards).minutes_in(attempt),
            "gpu": lambda wildcards: demand(wildcards).gpu,
            "slurm_account": lambda wildcards: site.account,
            "slurm_partition": lambda wildcards: site.partition_for(demand(wildcards).gpu),
        }
