"""Use a finished study: its circuit, its views and its networks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from qview import plugins
from qview.arms import ARMS
from qview.errors import QviewError
from qview.files import read_json
from qview.metrics import logits
from qview.progress import Progress
from qview.samples import Samples
from qview.stages import shared
from qview.stages.fisher import create_view_store, view_columns
from qview.store import Store
from qview.tasks import task
from qview.training.feed import Feed
from qview.training.runs import computed_views

Skipped = list[tuple[str, str]] | None


def _finished_runs(study: Path) -> list[dict[str, Any]]:
    """The runs behind the study's present tables."""
    stamps = list(study.glob("tables/.compare-*.json"))
    if not stamps:
        raise QviewError(
            f"{study} is not a finished study. Give a folder such as results/quickstart, after its run "
            "has ended."
        )
    plugins.look_in(study.resolve().parents[1])
    runs = [run for run in read_json(stamps[0])["runs"] if run["status"] == "finished"]
    return [run | {"settings": read_json(study / "runs" / run["run"] / "settings.json")} for run in runs]


def _only(study: Path, folder: str, names: set[str]) -> Path:
    if len(names) != 1:
        listed = (
            f"Give one of these folders: {', '.join(str(study / folder / name) for name in sorted(names))}"
        )
        raise QviewError(
            f"{study} has {len(names)} trained {folder}. "
            f"{listed if names else 'It needs an arm that uses them'}."
        )
    return study / folder / names.pop()


def _circuit_folder(path: Path) -> Path:
    if (path / "circuit.pt").exists():
        plugins.look_in(path.resolve().parents[min(3, len(path.resolve().parents) - 1)])
        return path
    return _only(
        path,
        "circuits",
        {run["settings"]["circuit"] for run in _finished_runs(path) if ARMS[run["arm"]].view == "trained"},
    )


def load_circuit(path: str | Path) -> Any:
    """The trained circuit of a study such as results/quickstart, or that in one of its circuits/ folders."""
    return shared.load_circuit(_circuit_folder(Path(path)))


@dataclass(frozen=True)
class Views:
    """Stored Fisher matrices. Index by row or slice, or by sample id with `of`."""

    store: Store
    ids: np.ndarray
    slots: np.ndarray
    """(samples, qubits): the atom or particle on each qubit, or -1."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> np.ndarray:
        chosen = np.arange(len(self))[rows]
        matrices = self.store.take(np.atleast_1d(chosen), ["fisher"])["fisher"]
        return matrices if np.ndim(chosen) else matrices[0]

    def of(self, ids: list[str]) -> np.ndarray:
        rows = pd.Index(self.ids.tolist()).get_indexer(list(ids))
        if (rows < 0).any():
            raise KeyError(ids[rows.argmin()])
        return self[rows]


def open_views(path: str | Path) -> Views:
    """A view store, or the store of a study's trained circuit. Shards are verified as they are read."""
    path = Path(path)
    if not (path / "zarr.json").exists() and not (path / "views.zarr").exists():
        circuit = _circuit_folder(path).name
        made = [
            file.parent
            for file in path.glob("views/*/settings.json")
            if read_json(file)["circuit"] == circuit
        ]
        path = _only(path, "views", {folder.name for folder in made})
    store = Store(path if (path / "zarr.json").exists() else path / "views.zarr")
    if "fisher" not in store.arrays:
        raise QviewError(f"{path} holds samples, not views.")
    return Views(store, **store.take(np.arange(len(store)), ["ids", "slots"]))


def _read(study: Path, data: str, file: Path, skipped: Skipped) -> Iterator[Samples]:
    """A new file, read as the study read its own."""
    settings, result = (read_json(study / "data" / data / name) for name in ("settings.json", "result.json"))
    return task(settings["kind"]).read_file(file, settings["data"] | result["facts"], skipped)


def write_views(study: str | Path, file: str | Path, output: Path, skipped: Skipped = None) -> int:
    folder = _circuit_folder(Path(study))
    circuit, data = shared.load_circuit(folder), read_json(folder / "settings.json")["data"]
    pieces = list(_read(folder.resolve().parents[1], data, Path(file), skipped))
    samples = type(pieces[0]).join(pieces)
    store = create_view_store(
        output, circuit, len(samples), folder.name, {"circuit": folder.name, "file": Path(file).name}
    )
    progress = Progress("views", len(samples))
    for shard in range(store.n_shards):
        store.write_shard(shard, view_columns(circuit, samples[store.rows_of(shard)], "native", progress))
    return len(samples)


def _predictions(learner: Any, run: dict[str, Any], samples: Samples) -> np.ndarray:
    circuit = learner.circuit
    views = circuit and computed_views(run | {"engine": "native"}, circuit)
    feed = Feed(
        samples.__getitem__,
        range(len(samples)),
        run["training"]["batch_size"],
        len(samples),
        views,
        circuit and circuit.place,
    )
    values = learner.predict(feed.batches()).values
    return values[:, None] if learner.objective.problem == "regression" else softmax(logits(values), axis=1)


def predict(
    study: str | Path, file: str | Path, arms: list[str] | None = None, skipped: Skipped = None
) -> pd.DataFrame:
    """For each sample and arm, the mean and deviation over seeds, of the target or of class probabilities."""
    study = Path(study)
    runs = [run for run in _finished_runs(study) if not ARMS[run["arm"]].shuffled]
    offered = list(dict.fromkeys(run["arm"] for run in runs))
    if not offered or not set(arms or ()) <= set(offered):
        raise QviewError(f"{study} can predict with these arms only: {', '.join(offered) or 'none'}.")
    runs = [run for run in runs if run["arm"] in (arms or offered)]
    with torch.random.fork_rng():
        learners = {run["run"]: shared.load_learner(study / "runs" / run["run"]) for run in runs}
    tables = []
    for data in dict.fromkeys(run["settings"]["data"] for run in runs):
        facts, groups = read_json(study / "data" / data / "result.json")["facts"], {}  # type: ignore[var-annotated]
        for run in runs:
            if run["settings"]["data"] == data:
                groups.setdefault((run["cell"], run["arm"]), []).append(run)
        for samples in _read(study, data, Path(file), skipped):
            for (_, arm), own in groups.items():
                values = np.stack(
                    [_predictions(learners[run["run"]], run["settings"], samples) for run in own]
                )
                spread = values.std(axis=0, ddof=1) if len(own) > 1 else np.full(values.shape[1:], np.nan)
                columns: dict[str, Any] = {"id": samples.ids.tolist(), "arm": arm, "seeds": len(own)}
                for place, suffix in enumerate([f"_{name}" for name in facts.get("classes", ())] or [""]):
                    columns |= {
                        f"mean{suffix}": values.mean(axis=0)[:, place],
                        f"std{suffix}": spread[:, place],
                    }
                swept = {key: str(value) for key, value in own[0]["values"].items()}
                tables.append(
                    pd.DataFrame(columns | ({"unit": facts["unit"]} if facts["unit"] else {}) | swept)
                )
    if not tables:
        raise QviewError(f"{file} holds no samples.")
    return pd.concat(tables, ignore_index=True)
