"""Train and test one arm with one seed."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import torch

from qview.arms import ARMS
from qview.errors import QviewError
from qview.files import atomic, read_json
from qview.job import Job
from qview.metrics import rejection
from qview.progress import log
from qview.stages.shared import Dataset, checkpointing, load_circuit, recipe
from qview.store import Store
from qview.tasks import Settings, task
from qview.training import checkpoints, devices
from qview.training.feed import Feed
from qview.training.learner import Learner, Predictions
from qview.training.loop import Diverged, Training, scores
from qview.training.objectives import Classification, Objective, Regression
from qview.training.views import Borrowed, Computed, Stored, Views, choose_donors


def build_learner(run: Settings, facts: Settings, circuit: Any) -> Learner:
    objective: Objective = Regression()
    if facts["problem"] != "regression":
        objective = Classification(len(facts["classes"]), facts.get("outputs"))
    torch.manual_seed(run["seed"])
    network = task(facts["kind"]).network(run, facts, objective.outputs, circuit)
    return Learner(network, objective, circuit and circuit.requires_grad_(ARMS[run["arm"]].joint))


def load_learner(folder: Path) -> Learner:
    """A finished run's network, circuit and scaling, ready to predict."""
    saved, run = checkpoints.load(folder / "model.pt"), read_json(folder / "settings.json")
    facts = saved["facts"]
    learner = build_learner(run, facts, _circuit(folder.parents[1], run, facts["kind"]))
    learner.load_state_dict(saved["weights"])
    return learner.eval()


def computed_views(run: Settings, circuit: Any) -> Views:
    from qview.quantum.engines import fisher

    if ARMS[run["arm"]].joint:
        return Computed(partial(fisher, circuit, differentiable=True))
    return Computed(
        circuit.input_view if "blueprint" in run else partial(fisher, circuit, engine=run["engine"])
    )


def _circuit(root: Path, run: Settings, kind: str) -> Any:
    if "circuit" in run:
        return load_circuit(root / "circuits" / run["circuit"])
    return task(kind).circuit(run["blueprint"]["arguments"]) if "blueprint" in run else None


def _feed(job: Job, data: Dataset, circuit: Any, rows: range, per_epoch: int | None = None) -> Feed:
    run, section = job.settings, job.settings["training"]
    window = section["shuffle_window"]
    feed = partial(Feed, data.take, rows, section["batch_size"], window, per_epoch=per_epoch)
    if circuit is None:
        return feed()
    if name := job.options.get("views"):
        views: Views = Stored(Store(Path(job.options["root"], "views", name, "views.zarr"), name).take)
    else:
        views = computed_views(run, circuit)
    if ARMS[run["arm"]].shuffled:
        pieces = (np.array(rows[start : start + window]) for start in range(0, len(rows), window))
        occupied = np.concatenate([(circuit.place(data.take(piece)) >= 0).sum(axis=1) for piece in pieces])
        views = Borrowed(views, data.take, rows.start + choose_donors(occupied, run["seed"]), rows.start)
    return feed(views, circuit.place)


def train(job: Job) -> dict[str, Any]:
    run, section = job.settings, job.settings["training"]
    data = Dataset(job.options["root"], run["data"])
    rows, samples = data.rows("train"), section["samples"]
    if samples and samples > len(rows):
        raise QviewError(
            f"training.samples is {samples:,}, but the training split holds {len(rows):,}. Lower it."
        )
    rows = rows if section["redraw"] else rows[:samples]
    with devices.claim(job.options["gpu"], job.options["threads"], job.options["runs_per_gpu"]) as device:
        circuit = _circuit(Path(job.options["root"]), run, data.facts["kind"])
        learner = build_learner(run, data.facts, circuit).to(device)
        if isinstance(learner.objective, Regression):
            data.fitted(learner.objective, rows)
        if names := getattr(learner.network, "calibrates_on", None):
            learner.network.calibrate(**data.store.take(np.arange(rows.start, rows.stop), names))
        feeds = _feed(job, data, circuit, rows, samples), _feed(job, data, circuit, data.rows("validation"))
        training = Training(learner, *feeds, recipe(section), run["seed"], checkpointing(job))
        facts = {
            "parameters": sum(
                parameter.numel() for parameter in learner.parameters() if parameter.requires_grad
            ),
            "hardware": torch.cuda.get_device_name(device)
            if job.options["gpu"]
            else f"CPU, threads: {job.options['threads']}",
        }
        try:
            record = training.run()
            del training, feeds  # their windows make room for the test set's
            predictions = learner.predict(_feed(job, data, circuit, data.rows("test")).batches())
            metrics = scores(predictions, data.facts["problem"])
        except Diverged as error:
            # As much an outcome as a score is: the report states it, and the rule `check` then fails.
            log.error(f"ERROR: This run diverged: {error}. Try a lower training.learning_rate.")
            return facts | {"diverged": str(error)}
    if data.facts["problem"] == "binary":
        metrics |= rejection(predictions.values, predictions.labels, predictions.weights)
    _write_predictions(predictions, job.path / "predictions.parquet")
    checkpoints.save({"facts": data.facts, "weights": learner.state_dict()}, job.path / "model.pt")
    return facts | {
        "metrics": metrics,
        "history": record.history,
        "kept_epoch": record.kept_epoch,
        "training_seconds": record.seconds,
    }


def _write_predictions(predictions: Predictions, path: Path) -> None:
    values: Any = predictions.values
    if values.ndim == 2:
        values = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    columns = {
        "id": predictions.ids.tolist(),
        "label": predictions.labels,
        "prediction": values,
        "weight": predictions.weights,
    }
    with atomic(path) as scratch:
        pyarrow.parquet.write_table(pa.table(columns), scratch)
