"""Stream named columns from ROOT, Parquet and HDF5 files."""

import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qview.data.faults import naming_faults
from qview.errors import QviewError

Chunk = dict[str, Any]


@dataclass(frozen=True)
class ColumnFile:
    names: list[str]
    chunks: Callable[[list[str], int], Iterator[Chunk]]
    """Given column names and a number of rows: NumPy or Awkward arrays by name, chunk after chunk."""


@contextmanager
def _root(path: Path, tree: str | None) -> Iterator[ColumnFile]:
    import uproot

    with path.open("rb") as handle, uproot.open(handle, array_cache=None) as file:
        trees = file.keys(filter_classname=["TTree", "ROOT::RNTuple"], cycle=False)
        if tree not in trees and (tree or len(trees) != 1):
            raise QviewError(f"{path} holds the trees {trees}. Name one as `tree`.")
        table = file[tree or trees[0]]

        def chunks(names: list[str], rows: int) -> Iterator[Chunk]:
            for start in range(0, table.num_entries, rows):
                # By branch: as expressions, names would be evaluated.
                yield {name: table[name].array(entry_start=start, entry_stop=start + rows) for name in names}

        yield ColumnFile(table.keys(), chunks)


@contextmanager
def _parquet(path: Path, _: str | None) -> Iterator[ColumnFile]:
    import awkward
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:

        def chunks(names: list[str], rows: int) -> Iterator[Chunk]:
            for batch in file.iter_batches(rows, columns=names):
                yield {name: awkward.from_arrow(batch[name]) for name in names}

        yield ColumnFile(file.schema_arrow.names, chunks)


class _PlainValues(pickle.Unpickler):
    """pandas pickles its column names. `read_hdf` would run any code that a file put there."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"its column names hold the pickled object {module}.{name}")


def _pandas_columns(group: Any) -> dict[str, tuple[Any, Any]]:
    """For each column: the dataset that holds it, and where in a run of its rows."""
    if "table" not in group:
        return {
            name.decode(): (
                group[key.replace("_items", "_values")],
                (lambda rows, place=place: rows[:, place]),
            )
            for key in group
            if key.endswith("_items")
            for place, name in enumerate(group[key][:])
        }
    table = group["table"]
    return {
        str(name): (
            table,
            lambda rows, field=field, place=place: rows[field].reshape(len(rows), -1)[:, place],
        )
        for field in table.dtype.names[1:]
        for place, name in enumerate(_PlainValues(io.BytesIO(table.attrs[f"{field}_kind"])).load())
    }


@contextmanager
def _hdf5(path: Path, tree: str | None) -> Iterator[ColumnFile]:
    import h5py
    import hdf5plugin  # noqa: F401  (registers Blosc and other filters)

    with h5py.File(path) as file:
        frames = [name for name, node in file.items() if "pandas_type" in node.attrs]
        group = file[tree or (frames[0] if len(frames) == 1 else "/")]
        if "pandas_type" in group.attrs:
            columns = _pandas_columns(group)
        else:
            columns = {
                name: (node, lambda rows: rows)
                for name, node in group.items()
                if isinstance(node, h5py.Dataset)
            }

        def chunks(names: list[str], rows: int) -> Iterator[Chunk]:
            datasets = {columns[name][0].name: columns[name][0] for name in names}
            for start in range(0, max(map(len, datasets.values())), rows):
                read = {key: dataset[start : start + rows] for key, dataset in datasets.items()}
                yield {name: columns[name][1](read[columns[name][0].name]) for name in names}

        yield ColumnFile(list(columns), chunks)


FORMATS = {".root": _root, ".parquet": _parquet, ".pq": _parquet, ".h5": _hdf5, ".hdf5": _hdf5, ".hdf": _hdf5}


@contextmanager
def open_columns(path: Path, tree: str | None = None) -> Iterator[ColumnFile]:
    if path.suffix.lower() not in FORMATS:
        raise QviewError(f"{path} is of no known kind. Use one of {', '.join(FORMATS)}.")
    with naming_faults(path), FORMATS[path.suffix.lower()](path, tree) as file:
        yield file


def data_files(path: Path) -> list[Path]:
    """The file itself, or a folder's visible files of the known kinds."""
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() in FORMATS]
    if not files:
        raise QviewError(f"{path} holds no file that ends in {', '.join(FORMATS)}.")
    return files


def file_label(file: Path, origin: Path) -> str:
    """How sample ids name a file: by its path within the folder that was given."""
    return file.relative_to(origin).as_posix() if origin.is_dir() else file.name
