"""Hashes of settings, source code and data files, from which result folders get their names."""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from qview import plugins
from qview.files import read_json, write_json

PACKAGE = Path(__file__).parents[1]
_LEARNING = ("training/*.py", "models/packing.py", "metrics.py", "stages/shared.py")
# The source that decides each stage's results. Later stages inherit it through their inputs' names.
STAGE_SOURCES = {
    "prepare": ("stages/prepare.py", "data/*.py", "samples.py", "tasks/*.py"),
    "circuit": ("quantum/*.py",),
    "pretrain": ("stages/pretrain.py", *_LEARNING),
    "fisher": ("stages/fisher.py",),
    "train": ("stages/train.py", "models/*.py", *_LEARNING),
    "compare": ("stages/compare.py", "stats.py", "arms.py", "spreadsheet.py"),
    "report": ("stages/report.py", "report/*.py", "report/*.html"),
}
# The digests of data files that were read before.
KNOWN_DIGESTS = Path("resources", ".digests")


def short_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def code_digest(file: Path) -> str:
    """Comments, docstrings and layout do not count."""
    if file.suffix != ".py":
        return short_hash(file.read_text(encoding="utf-8"))
    tree = ast.parse(file.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
            ]
    return short_hash(ast.unparse(tree))


@cache
def stage_digest(stage: str) -> str:
    return short_hash(
        [code_digest(file) for glob in STAGE_SOURCES[stage] for file in sorted(PACKAGE.glob(glob))]
    )


def own_code_digest(reference: str | None) -> str | None:
    return reference and code_digest(plugins.source_of(reference))


def content_digests(path: Path) -> dict[str, str]:
    """SHA-256 of a file, or of a folder's files by relative name; nothing where the path is absent.

    A digest is remembered, and taken again only when its file has been touched.
    """
    if not path.exists():
        return {}
    files = {path.name: path}
    if path.is_dir():
        found = {
            file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*")) if file.is_file()
        }
        files = {name: file for name, file in found.items() if "/." not in f"/{name}"}
    record = KNOWN_DIGESTS / f"{short_hash(str(path.resolve()))}.json"
    known = read_json(record) if record.exists() else {}
    current = {}
    for name, file in files.items():
        stat = file.stat()
        state = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        if known.get(name, [])[:-1] == state:
            current[name] = known[name]
        else:
            with file.open("rb") as content:
                current[name] = [*state, hashlib.file_digest(content, "sha256").hexdigest()]
    if current != known:
        write_json(record, current)
    return {name: entry[-1] for name, entry in current.items()}
