"""Errors from the libraries that read files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qview.errors import QviewError


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """Whatever the libraries raise over a broken file becomes an error that names it."""
    if not path.exists():
        raise QviewError(f"{path} does not exist.")
    try:
        yield
    except (QviewError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise QviewError(f"{path} cannot be read; it may be truncated or damaged: {cause}") from error
