"""Make, describe and tidy study folders."""

import json
import shutil
from collections import Counter
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import yaml

from qview.errors import QviewError
from qview.files import read_json, write_text
from qview.planning import FOLDERS, Plan

_WORKFLOW = ("Snakefile", "workflow", "profiles", "slurm", "config", "examples")


def init(folder: Path) -> None:
    # A wheel carries the workflow inside the package; a checkout has it at its top.
    template = Path(str(resources.files("qview"))) / "template"
    template = template if template.exists() else Path(__file__).parents[2]
    if taken := [name for name in (*_WORKFLOW, "environment.yml") if (folder / name).exists()]:
        raise QviewError(
            f"{folder} already has {', '.join(taken)}. Nothing was written; choose another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name in _WORKFLOW:
        if (template / name).is_dir():
            shutil.copytree(template / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copyfile(template / name, folder / name)
    environment = {
        "name": "qview",
        "channels": ["conda-forge", "nodefaults"],
        "dependencies": ["python=3.11", "pip", {"pip": [_requirement()]}],
    }
    write_text(folder / "environment.yml", yaml.safe_dump(environment, sort_keys=False))


def _requirement() -> str:
    """The wheel, folder or commit that this qview was installed from."""
    origin = json.loads(metadata.distribution("qview").read_text("direct_url.json") or "null")
    if origin is None:
        return f"qview=={metadata.version('qview')}"
    vcs = origin.get("vcs_info")
    return f"qview @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else f"qview @ {origin['url']}"


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def superseded(config_file: Path) -> dict[Path, int]:
    """The study's result folders that its present config does not use, with their sizes."""
    plan = Plan(yaml.safe_load(config_file.read_bytes()))
    if waiting := [result for result in plan.results("train") if not Path(result).exists()]:
        # With its data unmounted or its code upgraded, every finished run would look superseded.
        raise QviewError(
            f"{len(waiting)} runs of {config_file} have not finished, so nothing is superseded yet. Run "
            "the study first."
        )
    used = {job.path for job in plan.jobs.values()}
    found = (folder for kind in FOLDERS.values() for folder in sorted(Path(plan.root, kind).glob("*")))
    return {folder: _size(folder) for folder in found if folder.is_dir() and folder not in used}


def describe(path: Path) -> dict[str, Any]:
    for store in (path, path / "views.zarr", path / "samples.zarr"):
        if (store / "zarr.json").exists():
            return _describe_store(store)
    if not (path / "data").is_dir():
        raise QviewError(f"{path} is neither a store nor a study's folder under results/.")
    found: dict[str, Any] = {}
    for kind in FOLDERS.values():
        folders = list((path / kind).glob("*/"))
        done = sum((folder / "result.json").exists() for folder in folders)
        found[kind] = f"{done} finished, {len(folders) - done} unfinished, {_size(path / kind) / 1e6:,.0f} MB"
    for stamp in path.glob("tables/.compare-*.json"):
        tables = read_json(stamp)
        found["runs in the tables"] = dict(
            Counter(f"{run['arm']}, {run['status']}" for run in tables["runs"])
        )
        found["comparisons"] = [
            f"{row['arm']} against {row['reference']} ({row['metric']}): {row['outcome']}"
            for row in tables["comparisons"]
        ]
    return found


def _describe_store(path: Path) -> dict[str, Any]:
    from qview.store import Store

    store = Store(path)
    return {
        "samples": len(store),
        "arrays": {
            name: f"{array.shape} {'text' if name == 'ids' else array.dtype}"
            for name, array in store.arrays.items()
        },
        "shards": store.n_shards,
        "damaged or unwritten shards": [
            shard for shard in range(store.n_shards) if not store.is_intact(shard)
        ],
        **{key: value for key, value in store.attributes.items() if key != "columns"},
    }


def export(config_file: Path, output: Path) -> int:
    """Write the prepared data, the circuits and the unfinished runs; return the number of runs."""
    import numpy as np

    from qview.offline import write_export
    from qview.stages.shared import open_dataset
    from qview.training import checkpoints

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
