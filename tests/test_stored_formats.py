"""What an earlier release stored still opens.

stored/formats_1.tar.xz was written by commit cc86f45 from toy data: two finished studies, their exports with
a run paused after seven steps, new files, and that commit's predictions for them.
"""

import contextlib
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qview
from qview import offline
from qview.files import read_json
from qview.stages.shared import open_dataset

STUDIES = {"molecules": "new.csv", "jets": "new.root"}


@pytest.fixture(params=STUDIES)
def study(request, in_tmp):
    with tarfile.open(Path(__file__).parent / "stored/formats_1.tar.xz") as archive:
        archive.extractall(filter="data")
    return Path("results", request.param)


def test_models_predict_what_they_did(study):
    found, expected = qview.predict(study, STUDIES[study.name]), pd.read_csv(f"{study.name}.csv")
    assert found.filter(like="mean").to_numpy() == pytest.approx(
        expected.filter(like="mean").to_numpy(), rel=1e-5
    )


def test_stored_views_are_those_of_the_stored_circuit_and_samples(study):
    data = open_dataset(study, next(study.glob("data/*")).name)
    views = qview.fisher(qview.load_circuit(study), data.take(np.arange(len(data.store))))
    assert np.abs(qview.open_views(study)[:] - views.numpy()).max() < 1e-5


def test_a_paused_run_goes_on_to_the_result_that_it_had(study, caplog):
    expected = pd.read_csv(study / "tables/runs.csv").set_index("metric")["value"]
    with contextlib.chdir(f"box/{study.name}"):
        offline.main(["study.npz", "--device", "cpu"])
        tested = read_json(next(Path().glob("runs/*/offline.json")))["test"]
    assert "resumed in epoch 2, after step 3" in caplog.text
    assert tested == pytest.approx(expected[list(tested)].to_dict(), rel=1e-4)
