"""Toy detector images in the CMS files' layouts."""

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet


def toy_images(count, seed=0):
    """Channels last. Gluon jets have more hits."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    images = np.zeros((count, 125, 125, 3), np.float32)
    for image, label in zip(images, labels, strict=True):
        hits = 60 - 40 * label
        image[*random.integers(40, 100, (2, hits)), random.integers(0, 3, hits)] = random.random(hits)
    return {
        "X_jets": images,
        "m0": random.uniform(5, 50, count),
        "pt": random.uniform(80, 300, count),
        "y": labels * 1.0,
    }


def write_parquet(path, columns, rows_per_group=1):
    images = columns["X_jets"]
    nested = pa.array(images.astype(float).ravel())
    for size in images.shape[:0:-1]:
        nested = pa.ListArray.from_arrays(np.arange(0, len(nested) + 1, size), nested)
    pyarrow.parquet.write_table(pa.table(columns | {"X_jets": nested}), path, row_group_size=rows_per_group)
    return path


def write_hdf5(path, columns):
    with h5py.File(path, "w") as file:
        for name, values in columns.items():
            file.create_dataset(name, data=values, compression="lzf")
    return path
