"""The papers' protocols and figures, to set a study beside them."""

from dataclasses import dataclass
from typing import Any

from qview.config import lookup
from qview.report.tables import Table


@dataclass(frozen=True)
class Paper:
    follows: dict[str, Any]
    """The settings that make a study the paper's task."""
    seeds: int
    protocol: dict[str, Any]
    """The paper's value for each setting, or a tuple of the values that it tried."""
    table: Table

    def departures(self, config: dict[str, Any], seeds: int) -> list[str]:
        found = [f"{seeds} seeds (paper: {self.seeds})"] if seeds < self.seeds else []
        for key, published in self.protocol.items():
            options = published if isinstance(published, tuple) else (published,)
            if (own := lookup(config, key)) not in options:
                found.append(f"{key}: {own} (paper: {' or '.join(map(str, options))})")
        return found


PAPERS = [
    Paper(
        {"data.source": "qm9", "data.target": "gap"},
        10,
        {
            "data.split.train": 60390,
            "data.split.test": 52313,
            "data.split.circuit_train": 5000,
            "circuit.n_qubits": 10,
            "circuit.layers": 2,
            "circuit.frame": "file",
            "model.hidden": 128,
            "model.blocks": 4,
            "model.output": 256,
            "model.hydrogens": False,
            "fusion": "gate",
            "training.samples": None,
            "training.epochs": 300,
            "training.patience": 30,
            "training.batch_size": 128,
            "training.schedule": "constant",
        },
        Table(
            "published",
            "Published in QUIVER (arXiv:2606.02785): test MAE of the gap in meV, over 10 seeds.",
            ["classical", "quiver", "paired difference", "t"],
            [["72.42 ± 1.52", "67.92 ± 1.98", "-4.50 ± 2.46", "-5.78"]],
        ),
    ),
]


def paper_of(config: dict[str, Any]) -> Paper | None:
    # data.source comes first, so the keys after it exist.
    return next(
        (p for p in PAPERS if all(lookup(config, key) == value for key, value in p.follows.items())), None
    )
