"""A result is made, and used, with the user's code as it was when its name was fixed."""

import contextlib
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import qview
from qview import offline, plugins, stages
from qview.cli import main
from qview.files import read_json
from qview.hashes import sources_digest
from qview.planning import Plan
from qview.planning.cluster import forget, recall, remember
from tests.support.studies import edited, folders, molecule_study, run

FILES = {
    "lab/__init__.py": "",
    "lab/network.py": """
import torch
from torch import nn

from . import sizes


class Counts(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.hidden, self.fusion, self.head = sizes.HIDDEN, None, nn.Linear(10, outputs)

    def tensors(self, molecules, slots):
        return {"numbers": torch.from_numpy(molecules.numbers).long()}

    def forward(self, numbers, view=None):
        import shaping

        counts = nn.functional.one_hot(numbers, 10).sum(dim=1).float() * (torch.arange(10) > 0)
        return self.head(shaping.squash(counts)) + (0 if view is None else view.mean(dim=(1, 2))[:, None])
""",
    "lab/sizes.py": "HIDDEN = 4\n",
    "shaping.py": "def squash(values):\n    return values / 3\n",
    "angles.py": "SCALE = 0.3\n",
    "ansatz.py": """
import pennylane as qml
from angles import SCALE


def function(inputs, theta):
    qml.AngleEmbedding(SCALE * inputs[:, 0], range(3), rotation="Y")
    qml.StronglyEntanglingLayers(theta.transpose(0, 1), range(3))
""",
    "unrelated.py": "",
}
EDITS = {"shaping.py": ("/ 3", "* 5"), "angles.py": ("0.3", "0.7")}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def edit_code():
    write({name: FILES[name].replace(*change) for name, change in EDITS.items()})


@pytest.fixture
def config(in_tmp, qm9_wheel):
    write(FILES | {"new.csv": "smiles\nCCO\nCC#N\n"})
    edits = {
        "seeds": [0],
        "arms": ["classical", "quiver", "inputs"],
        "model": {"backbone": "lab.network:Counts"},
        "circuit": {"function": "ansatz:function", "n_qubits": 3, "layers": 1, "pretraining": {"epochs": 1}},
    }
    return edited(molecule_study(qm9_wheel), edits)


@pytest.mark.parametrize(
    ("file", "line", "arms"),
    [
        ("lab/network.py", "# a remark", set()),
        ("unrelated.py", "NEW = 1", set()),
        ("shaping.py", "NEW = 1", {"classical", "quiver", "inputs"}),
        ("lab/sizes.py", "NEW = 1", {"classical", "quiver", "inputs"}),
        ("lab/__init__.py", "NEW = 1", {"classical", "quiver", "inputs"}),
        ("angles.py", "NEW = 1", {"quiver", "inputs"}),
    ],
)
def test_an_edit_of_an_imported_module_renames_the_runs_that_use_it(config, file, line, arms):
    before = set(folders(Plan(config), "train"))
    write({file: f"{FILES[file]}\n{line}\n"})
    assert {folder.name.split("-")[0] for folder in set(folders(Plan(config), "train")) - before} == arms


def test_edits_during_and_after_a_study_reach_neither_its_results_nor_its_predictions(config):
    run(config | {"study": "untouched"}, "compare")
    expected = qview.predict("results/untouched", "new.csv")
    Path(".snakemake").mkdir()
    remember(Plan(config))
    edit_code()
    plan = recall()  # as a queued job on a cluster does
    forget()
    for result in plan.results("prepare", "pretrain", "lay_out_views", "fisher", "train", "compare"):
        stages.run(plan.jobs[result])
    assert (
        Path("results/tiny/tables/runs.csv").read_text()
        == Path("results/untouched/tables/runs.csv").read_text()
    )

    run(config | {"study": "edited"}, "compare")
    assert not (qview.predict("results/edited", "new.csv")["mean"] == expected["mean"]).any()
    shutil.copytree("results/tiny", "far/away")
    shutil.rmtree("lab")
    for study in ("results/tiny", "far/away"):
        pd.testing.assert_frame_equal(qview.predict(study, "new.csv"), expected)


def test_an_edit_of_the_kept_copy_is_refused(config):
    (folder,) = folders(run(config | {"arms": ["classical"]}, "compare"), "train")
    (folder / "code/shaping.py").write_text("def squash(values):\n    return values\n")
    with pytest.raises(qview.QviewError, match="no longer the code that made this result"):
        qview.predict("results/tiny", "new.csv")


def test_an_export_carries_the_code(config):
    Path("study.yaml").write_text(yaml.safe_dump(config))
    run(config, "pretrain")
    main(["export", "--configfile", "study.yaml", "-o", "box/study.npz"])
    plan = run(config, "train")
    edit_code()
    with contextlib.chdir("box"):
        offline.main(["study.npz", "--device", "cpu"])
    for folder in folders(plan, "train"):
        found = read_json(Path("box/runs", folder.name, "offline.json"))["test"]["mae"]
        assert found == pytest.approx(read_json(folder / "result.json")["metrics"]["mae"], rel=1e-5)


@pytest.mark.parametrize(
    "line",
    [
        "import sys; sys.path.insert(0, 'hidden'); import far_helper",
        "import sys, importlib; sys.path.insert(0, 'hidden'); importlib.import_module('far_helper')",
        "import importlib; importlib.import_module('.extra', __package__)",
    ],
)
def test_a_module_that_cannot_be_kept_is_refused(in_tmp, monkeypatch, line):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write({"hidden/far_helper.py": "", "lab/extra.py": "", "lab/main.py": f"{line}\nthing = 1\n"})
    plugins.keep(plugins.gather("lab.main:thing", in_tmp), result := Path("results/a/runs/b"))
    with pytest.raises(qview.QviewError, match="in a way that qview cannot follow"):
        plugins.load("lab.main:thing", result)
    sys.modules.pop("far_helper", None)


def test_kept_code_finds_the_files_beside_its_original(in_tmp):
    write(
        {
            "reads.py": "from pathlib import Path\ntable = Path(__file__).with_name('t.txt').read_text()",
            "t.txt": "7",
        }
    )
    plugins.keep(plugins.gather("reads:table", in_tmp), result := Path("results/a/runs/b"))
    assert plugins.load("reads:table", result) == "7"


def test_a_syntax_error_is_named_before_any_job_starts(config):
    write({"shaping.py": "def squash(:\n"})
    with pytest.raises(
        qview.QviewError, match=r"shaping\.py, which lab\.network:Counts needs, is not valid Python"
    ):
        Plan(config)


VARIED = '''
class A(B, metaclass=M):
    """Words."""
    def f(self, a, /, *b, c=1e3, **d) -> "é":
        return f"{a!r:>{c}} {b['k']}" "x" f'{c:.2f}{{}}', u"t", b"\\\\0", \\
            [x async for x in y if (z := 0)], ...
'''


def test_the_digest_of_code_is_a_stored_value_whatever_the_version_of_python():
    assert sources_digest({"a.py": VARIED}) == "ba0e3bd3eccc"
    assert (
        sources_digest({"a.py": VARIED.replace("Words.", "Others.").replace("1e3", "1000.0")})
        == "ba0e3bd3eccc"
    )
    for change in (("1e3", "1000"), ("!r", "!s"), (".2f", ".3f"), (":= 0", ":= False"), ('"x"', '"y"')):
        assert sources_digest({"a.py": VARIED.replace(*change)}) != "ba0e3bd3eccc"
