"""Stages through Snakemake on 2 cores, start-up included, with the largest job's peak memory."""

import re
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import yaml

from benchmarks.timing import on_cores, shown
from qview.commands.init import init
from qview.files import read_json
from tests.support.studies import ENVIRONMENT, REPOSITORY, configure, edited

HEADER = ["study", "stage", "wall time", "peak memory"]
# A small process in between, since a child's peak counts the memory of the parent that forked it.
_PEAK = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
)


def stages(name, config, targets):
    with tempfile.TemporaryDirectory() as temporary, on_cores(2):
        init(folder := Path(temporary))
        configure(folder, config)
        for target in targets:
            started = time.perf_counter()
            command = [sys.executable, "-c", _PEAK, "snakemake", "--cores", "2", target]
            done = subprocess.run(
                command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=False
            )
            assert not done.returncode, done.stderr[-3000:]
            note = ""
            if times := target == "train" and re.findall(
                r"(\d\d:\d\d:\d\d) train .*(?:started|first step)", done.stderr
            ):
                first, second = (datetime.strptime(text, "%H:%M:%S") for text in times[:2])
                run = read_json(next(folder.glob("results/*/runs/*/result.json")))
                waiting = run["waiting_seconds"] / run["training_seconds"]
                note = f" (first step after {(second - first).seconds} s; waits for data {waiting:.0%})"
            yield [
                name,
                f"`{target}`{note}",
                shown(time.perf_counter() - started),
                f"{int(done.stdout.split()[-1]) / 1e6:.1f} GB",
            ]


def shipped(name, edits):
    return edited(
        yaml.safe_load((REPOSITORY / f"config/{name}.yaml").read_text()),
        {"seeds": [0], "resources": {}, **edits},
    )


def jet_folder(folder, files, jets):
    """JetClass's layout, by links to the same two files."""
    folder.mkdir()
    for process, (file, per_file) in files.items():
        for number in (*range(-(-(jets + 2500) // (2 * per_file))), 100, 120):
            (folder / f"{process}_{number:03}.root").symlink_to(file.resolve())
    return str(folder)


def rows(wheel, jet_files, image_file):
    for name, share in (("a tenth of QM9", 0.1), ("all of QM9", 1)):
        split = {"train": 0.5 * share, "validation": 0.1 * share, "test": 0.4 * share}
        edits = {
            "data.path": str(wheel),
            "data.split": split,
            "arms": ["quiver"],
            "views.shards": 2,
            "training.epochs": 1,
        }
        tiny = {"model": {"hidden": 8, "blocks": 1, "interaction": 4, "output": 8}}
        yield from stages(
            name,
            shipped("qm9", edits | tiny),
            ["prepare", "pretrain", "fisher", "train"][: 4 if share == 1 else 3],
        )
    for jets in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            split = {"train": jets, "validation": 5000, "test": 5000}
            edits = {
                "data.path": jet_folder(Path(folder, "jets"), jet_files, jets),
                "data.split": split,
                "arms": ["quiver"],
                "sweep": {},
            }
            model = {"embed": [8], "pair_embed": [4], "heads": 1, "blocks": 1, "class_blocks": 1}
            config = shipped(
                "jetclass",
                edits | {"model": model, "fusion": "pair", "training.epochs": 1, "views.shards": 2},
            )
            yield from stages(f"{jets:,} jets", config, ["prepare", "pretrain", "fisher", "train"])
    with tempfile.TemporaryDirectory() as folder:
        file, count = image_file
        for copy in range(-(-50_000 // count)):
            Path(folder, f"{copy}{file.suffix}").symlink_to(file.resolve())
        yield from stages(
            "50,000 images, 15 epochs",
            shipped("qvit", {"data.path": folder, "arms": ["qvit"]}),
            ["prepare", "train"],
        )
