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
    Paper(
        {"data.source": "jetclass", "data.signal": "TTBar", "data.background": "ZJetsToNuNu"},
        5,
        {
            "data.particles": 10,
            "data.split.validation": 1_000_000,
            "data.split.test": 3_900_000,
            "circuit.n_qubits": 10,
            "circuit.layers": 1,
            "model.embed": [128, 512, 128],
            "model.blocks": 8,
            "fusion": "tokens",
            "training.samples": (100_000, 500_000, 5_000_000),
            "training.epochs": 60,
            "training.batch_size": 512,
            "training.optimizer": "ranger",
        },
        Table(
            "published",
            "Published for QUIVER (arXiv:2606.02785): test AUC of top against QCD jets, over 5 seeds.",
            ["features", "jets an epoch", "classical", "quiver"],
            [
                ["kin", "100,000", "0.97140", "0.97368"],
                ["kin", "500,000", "0.97629", "0.97848"],
                ["kin", "5,000,000", "0.97832", "0.98070"],
                ["full", "100,000", "0.98839", "0.98853"],
                ["full", "500,000", "0.99072", "0.99101"],
                ["full", "5,000,000", "0.99235", "0.99243"],
            ],
        ),
    ),
    Paper(
        {"data.source": "cms_images"},
        1,
        {
            "data.images": 50_000,
            "model.dimension": 8,
            "model.heads": 1,
            "model.blocks": 1,
            "model.shots": None,
            "training.epochs": 15,
            "training.batch_size": 32,
        },
        Table(
            "published",
            'Published in "Quantum Attention for Vision Transformers in High Energy Physics".',
            ["arm", "AUC", "accuracy", "cross-entropy"],
            [["classical", "0.7385", "0.6788", "0.6087"], ["qvit", "0.7369", "0.6755", "0.6105"]],
        ),
    ),
]


def paper_of(config: dict[str, Any]) -> Paper | None:
    # data.source comes first, so the keys after it exist.
    return next(
        (p for p in PAPERS if all(lookup(config, key) == value for key, value in p.follows.items())), None
    )
