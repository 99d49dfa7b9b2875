"""What the stages that learn have in common: opening earlier results."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from qview.job import Job
from qview.samples import Samples
from qview.store import Store
from qview.tasks import Settings, task
from qview.training import checkpoints
from qview.training.loop import Checkpointing, Recipe
from qview.training.objectives import Regression


class Dataset:
    """A prepared store, as samples."""

    def __init__(self, root: str | Path, name: str) -> None:
        self.store = Store(Path(root, "data", name, "samples.zarr"), name)
        self.facts = self.store.attributes
        self.task = task(self.facts["kind"])

    def take(self, rows: np.ndarray) -> Samples:
        return self.task.SAMPLES(**self.store.take(rows))

    def rows(self, split: str) -> range:
        return range(*self.facts["splits"][split])

    def fitted(self, objective: Regression, rows: range) -> Regression:
        names = ["labels", "numbers"] if self.facts.get("per_element") else ["labels"]
        objective.fit(**self.store.take(np.arange(rows.start, rows.stop), names))
        return objective


def load_circuit(folder: str | Path) -> Any:
    """The circuit in a folder under results/<study>/circuits/."""
    saved = checkpoints.load(Path(folder, "circuit.pt"))
    circuit = task(saved["kind"]).circuit(saved["arguments"])
    circuit.load_state_dict(saved["parameters"])
    return circuit


def recipe(section: Settings) -> Recipe:
    return Recipe(**{field.name: section[field.name] for field in fields(Recipe)})


def checkpointing(job: Job) -> Checkpointing:
    return Checkpointing(job.path / "checkpoint.pt", job.name, job.options["checkpoint_seconds"])
