"""Each test here runs twice: on a GPU in `make gpu`, where it fails without one, and as a rehearsal."""

import pytest
import torch

from tests.support import cuda_graphs


@pytest.fixture(params=[pytest.param("cuda", marks=pytest.mark.gpu), "rehearsal"])
def device(request, monkeypatch):
    if request.param == "cuda":
        return torch.device("cuda", torch.cuda.current_device())
    if torch.cuda.is_available():
        pytest.skip("Triton's interpreter is off where there is a GPU")
    cuda_graphs.emulate(monkeypatch)
    return torch.device("cpu")
