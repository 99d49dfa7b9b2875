"""Find the user's own code that a config names as `module:name`."""

import importlib.util
import pkgutil
import sys
from pathlib import Path
from typing import Any

from qview.errors import QviewError


def look_in(folder: Path) -> None:
    """Make a study folder's modules importable, as they are for a script started there."""
    if str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))


def source_of(reference: str) -> Path:
    """The module's file, found without running it."""
    look_in(Path.cwd())
    module, _, name = reference.partition(":")
    try:
        spec = importlib.util.find_spec(module) if name else None
    except (ImportError, ValueError):
        spec = None
    if spec is None or spec.origin is None:
        raise ValueError("write module:name, for a Python file beside the Snakefile or an installed module")
    return Path(spec.origin)


def load(reference: str) -> Any:
    look_in(Path.cwd())
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError) as error:
        raise QviewError(f"{reference} cannot be loaded: {error}.") from error
