"""Pack a prepared study for `qview.offline`."""

from pathlib import Path

import numpy as np
import yaml

from qview.errors import QviewError
from qview.exports import write_export
from qview.planning import Plan
from qview.stages.shared import open_dataset
from qview.training import checkpoints


def export(config_file: Path, output: Path) -> int:
    """Write the prepared data, the circuits and the unfinished runs; return the number of runs."""

    plan = Plan(yaml.safe_load(config_file.read_bytes()))
    (data, *others), circuits = (
        [plan.jobs[result] for result in plan.results(stage)] for stage in ("prepare", "pretrain")
    )
    if others:
        raise QviewError(
            "An export holds one prepared dataset, and this sweep has several. Export one at a time."
        )
    if not all(Path(job.result).exists() for job in (data, *circuits)):
        raise QviewError(f"Run `snakemake prepare pretrain --cores all --configfile {config_file}` first.")
    runs = {
        plan.jobs[result].name: plan.jobs[result].settings
        for result in plan.results("train")
        if not Path(result).exists()
    }
    saved = {job.name: checkpoints.load(job.path / "circuit.pt") for job in circuits}
    for circuit in saved.values():
        circuit["parameters"] = {name: value.tolist() for name, value in circuit["parameters"].items()}
    store = open_dataset(plan.root, data.name).store
    write_export(output, store.take(np.arange(len(store))), store.attributes, runs, saved)
    return len(runs)
