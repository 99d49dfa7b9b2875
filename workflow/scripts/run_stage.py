"""Every rule's script: hand the rule's job to its stage."""

from pathlib import Path
from typing import Any

from qview.job import Job
from qview.stages import main

snakemake: Any  # Snakemake defines it
main(Job(**snakemake.params.job), Path(snakemake.log[0]))  # noqa: F821
