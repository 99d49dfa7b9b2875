"""Imports nothing that a bare GPU machine lacks, so that tests/gpu runs there."""

import os

import pytest
import torch
from hypothesis import settings

# Triton reads this when it is first imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _one_thread_and_a_seed():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def qm9_wheel(tmp_path_factory):
    from tests.support import chemistry

    return chemistry.write_qm9_like(
        tmp_path_factory.mktemp("qm9") / "qm9like.whl", chemistry.small_smiles(150)
    )


@pytest.fixture(scope="session")
def jetclass_folder(tmp_path_factory):
    from tests.support import collider

    return collider.write_jetclass(tmp_path_factory.mktemp("jetclass"))


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
