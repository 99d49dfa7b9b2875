"""The user's own code that a config names as `module:name`.

A result keeps the source that made it in its folder `code/`, and is made and used through that copy.
"""

import operator
import os
import pkgutil
import shutil
import sys
from pathlib import Path
from typing import Any

from qview.errors import QviewError
from qview.files import write_text
from qview.hashes import sources_digest, unparsed_digest
from qview.plugins.kept import KeptCode
from qview.plugins.sources import Sources, gather, is_shared, locate

FOLDER = "code"


def require_source(reference: str) -> None:
    """Raises ValueError unless the reference names a module that exists."""
    name, _, member = reference.partition(":")
    module = locate(name, Path.cwd()) if member and all(map(str.isidentifier, name.split("."))) else None
    if module is None or module.file is None:
        raise ValueError("write module:name, for a Python file beside the Snakefile or an installed module")


def keep(sources: Sources, result: Path) -> None:
    """Put the user's code into a result's folder, in place of any that is there."""
    if kept_sources(result) != sources:
        shutil.rmtree(result / FOLDER, ignore_errors=True)
        for path, text in sources.items():
            if not (result / FOLDER / path).resolve().is_relative_to((result / FOLDER).resolve()):
                raise QviewError(f"{path} is not the path of a module.")
            write_text(result / FOLDER / path, text)


def kept_sources(result: Path) -> Sources:
    folder = result / FOLDER
    files = sorted(folder.rglob("[!.]*.py"))
    return {file.relative_to(folder).as_posix(): file.read_text(encoding="utf-8") for file in files}


def load(reference: str, result: Path) -> Any:
    """What the reference names, as it was when the result in this folder was made."""
    name, _, member = reference.partition(":")
    result = Path(os.path.abspath(result))  # noqa: PTH100  (resolve() would follow a linked results/)
    study_folder = result.parents[3] if result.match("results/*/*/*") else Path.cwd()
    sources = kept_sources(result)
    try:
        if is_shared(name):
            return pkgutil.resolve_name(reference)
        if not sources:
            return _load_unkept(reference, result, study_folder)
        if not _is_recorded(sources_digest(sources), result):
            raise QviewError(
                f"{result / FOLDER} is no longer the code that made this result. Edit your own files, never "
                "this copy. To restore it, delete that folder and run the study again."
            )
        return operator.attrgetter(member)(KeptCode(sources, result / FOLDER, study_folder).module(name))
    except (ImportError, AttributeError) as error:
        raise QviewError(f"{reference} cannot be loaded: {error}.") from error


def _load_unkept(reference: str, result: Path, study_folder: Path) -> Any:
    """Results of qview 0.1.0 and their exports have no copy, only a digest of the named module."""
    module = locate(reference.partition(":")[0], study_folder)
    if module and module.file and not _is_recorded(unparsed_digest(module.file.read_bytes()), result):
        raise QviewError(
            f"{result} has no copy of the code that made it, and {module.file} is not known to be that code. "
            "Put that file back as it was, or run the study again."
        )
    if str(study_folder) not in sys.path:
        sys.path.append(str(study_folder))
    return pkgutil.resolve_name(reference)


def _is_recorded(digest: str, result: Path) -> bool:
    """Offline runs have no settings.json; their code comes straight from the export."""
    settings = result / "settings.json"
    return not settings.exists() or f'"{digest}"' in settings.read_text(encoding="utf-8")


__all__ = ["Sources", "gather", "keep", "kept_sources", "load", "require_source"]
