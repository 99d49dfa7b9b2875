"""Find the results that a config no longer uses."""

import shutil
from pathlib import Path

import yaml

from qview.errors import QviewError
from qview.files import folder_bytes
from qview.planning import FOLDERS, Plan


def superseded(config_file: Path) -> dict[Path, int]:
    """The study's result folders that its present config does not use, with their sizes."""
    plan = Plan(yaml.safe_load(config_file.read_bytes()))
    if waiting := [result for result in plan.results("train") if not Path(result).exists()]:
        # With its data unmounted or its code upgraded, every finished run would look superseded.
        raise QviewError(
            f"{len(waiting)} runs of {config_file} have not finished, so nothing is superseded yet. Run "
            "the study first."
        )
    used = {job.path for job in plan.jobs.values()}
    found = (folder for kind in FOLDERS.values() for folder in sorted(Path(plan.root, kind).glob("*")))
    return {folder: folder_bytes(folder) for folder in found if folder.is_dir() and folder not in used}


def delete(folder: Path) -> None:
    for result in folder.glob("*.json"):  # first, so that half a folder never counts as done
        result.unlink()
    shutil.rmtree(folder)
