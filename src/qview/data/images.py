"""Stream CMS quark and gluon images from Parquet or HDF5, keeping only their non-zero pixels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from qview.data.columnar import data_files, file_label
from qview.data.faults import naming_faults
from qview.errors import QviewError
from qview.samples import IMAGE_SHAPE, Images

CHUNK_IMAGES = 64
_NEEDED = ("X_jets", "m0", "pt")
Chunks = Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]


def _columns(path: Path, names: list[str]) -> list[str]:
    if missing := [name for name in _NEEDED if name not in names]:
        raise QviewError(f"{path} lacks {', '.join(missing)}. It has: {', '.join(names[:50])}.")
    return [name for name in (*_NEEDED, "y") if name in names]


def _dense(column: Any) -> np.ndarray:
    import pyarrow as pa

    shape = [len(column)]
    while pa.types.is_nested(column.type):
        lengths = column.value_lengths().to_numpy(zero_copy_only=False)
        if (lengths != lengths[0]).any():
            raise ValueError("its images differ in size")
        shape, column = [*shape, lengths[0]], column.flatten()
    return column.to_numpy(zero_copy_only=False).reshape(shape)


@contextmanager
def _parquet(path: Path) -> Iterator[tuple[int, Callable[[np.ndarray], Chunks]]]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        names = _columns(path, file.schema_arrow.names)
        sizes = np.array([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
        group_of_row = np.repeat(np.arange(len(sizes)), sizes)

        def chunks(rows: np.ndarray) -> Chunks:
            groups = np.unique(group_of_row[rows])
            ahead = np.flatnonzero(np.isin(group_of_row, groups))
            for batch in file.iter_batches(CHUNK_IMAGES, groups.tolist(), names) if len(rows) else ():
                own, ahead = ahead[: len(batch)], ahead[len(batch) :]
                if (wanted := np.isin(own, rows, kind="table")).any():
                    yield own[wanted], {name: _dense(batch[name])[wanted] for name in names}

        yield len(group_of_row), chunks


@contextmanager
def _hdf5(path: Path) -> Iterator[tuple[int, Callable[[np.ndarray], Chunks]]]:
    import h5py
    import hdf5plugin  # noqa: F401  (registers Blosc and other filters)

    with h5py.File(path, rdcc_nbytes=256 << 20) as file:
        datasets = {name: file[name] for name in _columns(path, list(file))}

        def chunks(rows: np.ndarray) -> Chunks:
            for start in range(0, len(rows), CHUNK_IMAGES):
                own = rows[start : start + CHUNK_IMAGES]
                yield (
                    own,
                    {name: np.stack([dataset[row] for row in own]) for name, dataset in datasets.items()},
                )

        yield len(datasets["X_jets"]), chunks


def _open(path: Path) -> Any:
    return _parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _hdf5(path)


def _images(path: Path, label: str, rows: np.ndarray, columns: dict[str, np.ndarray]) -> Images:
    dense = columns["X_jets"].astype(np.float32)
    if dense.shape[1:] == IMAGE_SHAPE[::-1]:
        dense = np.moveaxis(dense, 1, -1)
    if dense.shape[1:] != IMAGE_SHAPE:
        raise QviewError(
            f"{path}: X_jets has images of shape {dense.shape[1:]}, not 125 x 125 with 3 channels first "
            "or last."
        )
    flat = dense.reshape(len(rows), -1)
    image, pixel = np.divmod(np.flatnonzero(flat != 0), flat.shape[1])
    place = np.arange(len(image)) - np.searchsorted(image, image)
    pixels = np.zeros((len(rows), place.max(initial=0) + 1), np.uint16)
    values = np.zeros(pixels.shape, np.float32)
    pixels[image, place], values[image, place] = pixel, flat[image, pixel]
    extras = np.stack([columns[name].reshape(len(rows)) for name in ("m0", "pt")], axis=1).astype(np.float32)
    labels = columns["y"].reshape(len(rows)) if "y" in columns else None
    faults = {
        "X_jets holds NaN or infinity": ~np.isfinite(values).all(axis=1),
        "m0 or pt is NaN or infinite": ~np.isfinite(extras).all(axis=1),
        "y is neither 0 nor 1": ~np.isin(0 if labels is None else labels, (0, 1)),
    }
    for cause, faulty in faults.items():
        if faulty.any():
            raise QviewError(f"{path}, image {rows[faulty.argmax()]}: {cause}.")
    ids = np.array([f"{label}:{row}" for row in rows])
    return Images(
        ids=ids,
        labels=None if labels is None else labels.astype(np.int64),
        pixels=pixels,
        values=values,
        extras=extras,
    )


def stream_images(path: Path, count: int | None = None, seed: int = 0) -> Iterator[Images]:
    """All images of a file or folder, or a seeded random choice of `count`; the others are not decoded."""
    files, sizes = data_files(path), []
    for file in files:
        with naming_faults(file), _open(file) as (size, _):
            sizes.append(size)
    if not sum(sizes) >= (count or 1):
        raise QviewError(
            f"{path} holds {sum(sizes):,} images, and {count or 1:,} are needed. Lower data.images."
        )
    chosen = np.sort(np.random.default_rng(seed).choice(sum(sizes), count or sum(sizes), replace=False))
    for file, size in zip(files, sizes, strict=True):
        with naming_faults(file), _open(file) as (_, chunks):
            for rows, columns in chunks(chosen[(chosen >= 0) & (chosen < size)]):
                yield _images(file, file_label(file, path), rows, columns)
        chosen -= size


def read_images(path: str | Path) -> Images:
    """The images of a Parquet or HDF5 file in the CMS layout, or of a folder of them."""
    return Images.join(list(stream_images(Path(path))))
