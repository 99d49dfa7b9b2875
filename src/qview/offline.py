"""Train on a machine that has torch, torch_geometric, SciPy and Numba, and little else.

    python -m qview.offline study.npz --device cuda --minutes 9

Run it until it says that all runs have finished, then copy runs/ into results/<study>/.
"""

import argparse
import json
import logging
import math
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from qview.errors import QviewError
from qview.files import write_json
from qview.progress import log
from qview.samples import Columns
from qview.training import devices
from qview.training.loop import Checkpointing, Diverged, Paused, scores
from qview.training.runs import Dataset, Run, computed_views

FORMAT_VERSION = 1
# Coordinates are rounded to this many ångström, which makes the file a third of its size.
GRAIN = 2.0**-16


def write_export(
    path: Path, columns: Columns, facts: dict[str, Any], runs: dict[str, Any], circuits: dict[str, Any]
) -> None:
    arrays = dict(columns, ids=np.array(columns["ids"].tolist()))
    if "positions" in arrays:
        arrays["positions"] = np.rint(arrays["positions"] / GRAIN).astype(np.int32)
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    manifest = {
        "format": FORMAT_VERSION,
        "facts": facts,
        "runs": runs,
        "circuits": circuits,
        "columns": layout,
    }
    # Each byte of a row is stored beside the same byte of the other rows, where it compresses.
    planes = {
        name: np.ascontiguousarray(array.reshape(len(array), -1).view(np.uint8).T)
        for name, array in arrays.items()
    }
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            allow_pickle=False,
            manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8),
            **planes,
        )


class Export:
    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            self.manifest = json.loads(file["manifest"].tobytes())
            if self.manifest["format"] > FORMAT_VERSION:
                raise QviewError(f"{path} was written by a newer qview. Upgrade qview to read it.")
            layout = self.manifest["columns"].items()
            self.columns = {
                name: np.ascontiguousarray(file[name].T).view(dtype).reshape(shape)
                for name, (dtype, shape) in layout
            }
        if "positions" in self.columns:
            self.columns["positions"] = self.columns["positions"] * GRAIN
        self.attributes = self.manifest["facts"]

    def __len__(self) -> int:
        return len(self.columns["ids"])

    def take(self, rows: np.ndarray, names: Iterable[str] | None = None) -> Columns:
        return {name: self.columns[name][rows] for name in names or self.columns}

    def circuit(self, run: dict[str, Any]) -> Any:
        saved = self.manifest["circuits"].get(run.get("circuit"), run.get("blueprint"))
        circuit = saved and Dataset(self).task.circuit(saved["arguments"])
        if "circuit" in run:
            circuit.load_state_dict(
                {name: torch.tensor(value) for name, value in saved["parameters"].items()}
            )
        return circuit


def _train(
    export: Export, name: str, arguments: argparse.Namespace, device: torch.device, deadline: float
) -> dict[str, Any]:
    settings = export.manifest["runs"][name]
    circuit = export.circuit(settings)
    views = circuit and computed_views(settings | {"engine": "native"}, circuit, ahead=True)
    run = Run(settings, Dataset(export), circuit, views, device)
    checkpointing = Checkpointing(Path("runs", name, "checkpoint.pt"), name, deadline=deadline)
    try:
        record = run.training(checkpointing, arguments.cuda_graphs).run()
        tested = scores(run.learner.predict(run.feed("test").batches()), export.attributes["problem"])
    except Diverged as error:
        return {"diverged": str(error)}
    return {"test": tested, "epochs": len(record.history), "seconds": record.seconds}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("export", type=Path, help="written by `qview export`")
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    parser.add_argument("--minutes", type=float, default=math.inf, help="save and stop after this long")
    parser.add_argument("--only", default="", help="only the runs with this in their name, such as seed3-")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--runs-per-gpu", type=int, default=1, help="for several of these commands side by side"
    )
    parser.add_argument("--cuda-graphs", action="store_true")
    arguments = parser.parse_args(argv)
    deadline = time.monotonic() + 60 * arguments.minutes
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    try:
        export = Export(arguments.export)
        names = [name for name in export.manifest["runs"] if arguments.only in name]
        with devices.claim(arguments.device == "cuda", arguments.threads, arguments.runs_per_gpu) as device:
            for name in names:
                if not (outcome := Path("runs", name, "offline.json")).exists():
                    log.info(name)
                    write_json(outcome, _train(export, name, arguments, device, deadline))
    except Paused:
        print("Time is up, and the state is saved. Run the same command again.")
    except (QviewError, OSError) as error:
        sys.exit(f"qview: {error}")
    else:
        print(f"All {len(names)} runs have finished.")


if __name__ == "__main__":
    main()
