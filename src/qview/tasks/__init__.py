"""What sets one kind of data apart: its readers, circuit and network. The stages do the rest.

Each kind is a module with the members of `Task`. They import their libraries when called, so that a
stage loads only what it uses.
"""

from collections.abc import Iterator
from importlib import import_module
from typing import Any, Protocol, cast

from qview.data.reading import Reading
from qview.samples import Samples

Settings = dict[str, Any]


class Task(Protocol):
    SAMPLES: type[Samples]

    def read(self, reading: Reading) -> Iterator[tuple[str, Samples]]:
        """Pieces of the dataset, each with the name of its pool."""

    def circuit(self, arguments: Settings) -> Any:
        """From the config's `circuit` section."""

    def network(self, run: Settings, facts: Settings, outputs: int, circuit: Any) -> Any:
        """From a run's settings. The backbone is built first, so that all arms of a seed start alike."""


def task(kind: str) -> Task:
    return cast(Task, import_module(f"qview.tasks.{kind}"))
