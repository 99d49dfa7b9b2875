"""CSV files in which users' text stays text."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from qview.files import atomic

# A signed number is no formula.
_FORMULA = re.compile(r" *(?![+-][\d.,]+(e[+-]\d+)?$)[=+\-@\t\r]")


def _defused(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{name: table[name].map(_defused) for name in text}).rename(columns=_defused)
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False)
