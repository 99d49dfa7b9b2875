"""What passes between the `prepare` stage and a reader."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qview.data.listing import DataFile
from qview.data.pools import SPLITS, WHOLE


@dataclass
class Reading:
    data: dict[str, Any]
    """The config's `data` section."""
    downloads: list[str] = field(default_factory=list)
    files: dict[str, list[DataFile]] = field(default_factory=dict)
    """The user's files by pool, as they were hashed. A reader takes these, in this order, and no others."""
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """The reader adds sample ids with reasons."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The reader adds what later stages must know, such as `classes`."""
    dealt: bool = False
    """Set by a reader that names each sample's split, and not only its pool."""

    def sizes(self) -> dict[str, int | float]:
        return {split: self.data["split"][split] for split in SPLITS if self.data["split"][split]}

    def origins(self) -> dict[str, Path]:
        """The user's file or folder for each pool."""
        path = self.data["path"]
        return {pool: Path(own) for pool, own in (path if isinstance(path, dict) else {WHOLE: path}).items()}
