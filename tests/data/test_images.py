import numpy as np
import pytest
import torch

import qview
from qview.data.images import stream_images
from qview.models.vit import VisionTransformer
from tests.support.detector import toy_images, write_hdf5, write_parquet

LAST = toy_images(70)
FIRST = LAST | {"X_jets": np.moveaxis(LAST["X_jets"], -1, 1)}
WRITERS = {
    "a.parquet": write_parquet,
    "groups.parquet": lambda path, columns: write_parquet(path, columns, 9),
    "a.h5": write_hdf5,
}


@pytest.mark.parametrize("columns", [FIRST, LAST])
@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_gives_the_same_images_whole_or_sampled(tmp_path, name, columns):
    images = qview.read_images(WRITERS[name](tmp_path / name, columns))
    assert np.array_equal(images.dense(), LAST["X_jets"]) and images.labels.tolist() == LAST["y"].tolist()
    assert images.extras[:, 0] == pytest.approx(LAST["m0"]) and images.pixels.shape[1] <= 60
    some = qview.Images.join(list(stream_images(tmp_path / name, 11, seed=3)))
    rows = [int(own.split(":")[1]) for own in some.ids]
    assert len(set(rows)) == 11 and max(rows) > 30 and np.array_equal(some.dense(), LAST["X_jets"][rows])


def test_a_token_is_its_patch(tmp_path):
    images, model = qview.read_images(write_hdf5(tmp_path / "a.h5", LAST))[:2], VisionTransformer()
    inputs = model.tensors(images)
    expected = (
        model.embed(torch.tensor(LAST["X_jets"][1, 50:75, 75:100]).flatten()) + model.positions[1 + 2 * 5 + 3]
    )
    torch.testing.assert_close(model.tokens(inputs["places"], inputs["values"])[1, 1 + 2 * 5 + 3], expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X_jets": LAST["X_jets"][:, :100]}, r"shape \(100, 125, 3\)"),
        ({"pt": np.where(np.arange(70) == 66, np.nan, 1)}, "image 66: m0 or pt is NaN"),
        ({"y": LAST["y"] * 2}, "image 1: y is neither"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, change, message):
    with pytest.raises(qview.QviewError, match=rf"a\.h5.*{message}"):
        qview.read_images(write_hdf5(tmp_path / "a.h5", LAST | change))
