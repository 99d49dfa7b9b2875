"""Hashes of settings, source code and data files, from which result folders get their names."""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from qview import plugins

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
