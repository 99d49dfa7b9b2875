"""One unit of work, as the workflow hands it to a stage."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    stage: str
    folder: str
    """Where its results go. For costly stages, the name ends in a hash of `settings`."""
    settings: dict[str, Any]
    """Everything that the results depend on."""
    options: dict[str, Any] = field(default_factory=dict)
    """Where things are and what hardware to use."""
    needs: list[str] = field(default_factory=list)
    """Files that must exist first."""

    @property
    def path(self) -> Path:
        return Path(self.folder)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def result(self) -> str:
        """Written last: the job is done when this exists."""
        return f"{self.folder}/{self.options.get('result', 'result.json')}"
