"""One molecule as a file gives it, before it is checked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rdkit import Chem


@dataclass(frozen=True)
class Record:
    place: str
    """Where it stands, for messages."""
    build: Callable[[], Chem.Mol]
    """The sanitised molecule with hydrogens and coordinates. Raises ValueError with the reason."""
    fields: dict[str, Any] = field(default_factory=dict)
    """By `plain` name."""


def plain(name: Any) -> str:
    """Names match whatever their letter case and spacing."""
    return "".join(str(name).replace("_", " ").split()).casefold()


def failing(reason: str) -> Callable[[], Chem.Mol]:
    def build() -> Chem.Mol:
        raise ValueError(reason)

    return build
