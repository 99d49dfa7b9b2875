import contextlib
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import yaml

from qview import offline
from qview.cli import main
from qview.files import read_json
from qview.training.learner import Learner
from tests.support.studies import edited, molecule_study, run

BARE = """
import runpy, sys
sys.modules.update(dict.fromkeys("zarr snakemake pennylane rdkit pydantic pyarrow pandas yaml".split()))
runpy.run_module("qview.offline", run_name="__main__")
"""


def test_runs_trained_in_pieces_on_a_bare_machine_complete_the_study(qm9_wheel, in_tmp, capsys, monkeypatch):
    config = edited(
        molecule_study(qm9_wheel), {"arms": ["classical", "quiver", "shuffled", "inputs"], "seeds": [0]}
    )
    (in_tmp / "study.yaml").write_text(yaml.safe_dump(config))
    run(config, "pretrain")
    main(["export", "--configfile", "study.yaml", "-o", "box/study.npz"])
    with contextlib.chdir("box"):
        for _ in range(3):
            offline.main(["study.npz", "--device", "cpu", "--minutes", "0", "--only", "quiver"])
        assert capsys.readouterr().out.count("Time is up") == 3
        subprocess.run([sys.executable, "-c", BARE, "study.npz", "--device", "cpu"], check=True)
    shutil.copytree("box/runs", "results/tiny/runs")
    run(config | {"study": "direct"}, "compare")
    monkeypatch.delattr(Learner, "loss")  # nothing is left to train
    run(config, "compare")
    imported, direct = (
        pd.read_csv(f"results/{name}/tables/runs.csv").query("metric == 'mae'").set_index("arm")["value"]
        for name in ("tiny", "direct")
    )
    assert imported.tolist() == pytest.approx(direct.tolist(), rel=1e-5)
    assert read_json(next(in_tmp.glob("box/runs/quiver*/offline.json")))["test"]["mae"] == pytest.approx(
        direct["quiver"], rel=1e-5
    )
