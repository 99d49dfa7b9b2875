"""Find the results that a config no longer uses, and say whose they are."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from qview.config import flattened
from qview.errors import QviewError
from qview.files import folder_bytes, read_json
from qview.planning import FOLDERS, Plan
from qview.planning.origins import Origin

MOST_DIFFERENCES = 4


@dataclass(frozen=True)
class Unused:
    """A result folder that the config does not use."""

    folder: Path
    size: int
    """In bytes."""
    whose: str
    kept_since: str | None
    """Why it must stay; None where it may go."""


def unused_folders(config_file: Path, others: bool = False) -> list[Unused]:
    """With `others`, the results of other configs of the same study name may go too."""
    origin = Origin.of([config_file])
    plan = Plan(origin.read())
    if waiting := [result for result in plan.results("train") if result not in plan.done]:
        # With its data unmounted, or a stage's version raised, every finished run would look superseded.
        raise QviewError(
            f"{len(waiting)} runs of {config_file} have not finished, so nothing is superseded yet. Run "
            "the study first."
        )
    root = Path(plan.root)
    if any(f"{plan.root}/" in lock.read_text() for lock in Path(".snakemake/locks").glob("*")):
        raise QviewError(f"Snakemake is at work in {root}. If it was killed, run `snakemake --unlock` first.")
    found = {folder for kind in FOLDERS.values() for folder in (root / kind).glob("*/") if folder.is_dir()}
    records = {folder: _origin_record(folder) for folder in sorted(found)}
    makers = {folder: Origin.of(record["files"], record["overrides"]) for folder, record in records.items()}
    kept: dict[Path, str] = {}
    if not others:
        beside = (Origin.of([file]) for file in sorted(config_file.parent.glob("*.y*ml")))
        for other in dict.fromkeys([*makers.values(), *beside]):
            if other.files and other != origin:
                made = {folder for folder, maker in makers.items() if maker == other}
                kept |= dict.fromkeys(made | _planned_by(other, plan), f"it belongs to {other}")
    kept |= dict.fromkeys(_behind_summaries(root), "the present tables, report or predictions rest on it")
    return [
        Unused(folder, folder_bytes(folder), _whose(makers[folder], record["config"], plan), kept.get(folder))
        for folder, record in records.items()
        if folder not in plan.folders()
    ]


def _origin_record(folder: Path) -> dict[str, Any]:
    file = folder / "origin.json"
    return read_json(file) if file.exists() else {"files": [], "overrides": [], "config": {}}


def _planned_by(other: Origin, plan: Plan) -> set[Path]:
    """The folders that another config uses, whoever made them. A file that is no config uses none."""
    try:
        config = other.read()
        return Plan(config).folders() if str(config.get("study")) == plan.study.study else set()
    except (QviewError, OSError, yaml.YAMLError):
        return set()


def _behind_summaries(root: Path) -> set[Path]:
    """The runs in the tables and in the report, with their data, circuits and views."""
    stamps = [
        read_json(file)
        for file in (*root.glob("tables/.compare-*.json"), *root.glob("report/.report-*.json"))
    ]
    if any("runs" not in stamp for stamp in stamps):
        raise QviewError(
            f"The report in {root} does not say which runs it shows. Run the study to its end first."
        )
    folders = {root / "runs" / run["run"] for stamp in stamps for run in stamp["runs"]}
    for settings in [read_json(file) for run in folders for file in run.glob("settings.json")]:
        folders.add(root / "data" / settings["data"])
        folders.add(root / "circuits" / settings.get("circuit", ""))
    views = root.glob("views/*/settings.json")
    return folders | {
        file.parent for file in views if root / "circuits" / read_json(file)["circuit"] in folders
    }


def _whose(maker: Origin, config: dict[str, Any], plan: Plan) -> str:
    """The config that made a folder, by its name and by the settings in which it differed from this one."""
    if not config:
        return "made by an earlier release of qview, or copied here"
    then = flattened(config)
    differences = min(
        (
            [f"{key}: {value}" for key, value in then.items() if now.get(key) != value]
            for now in (flattened(cell["config"]) for cell in plan.cells)
        ),
        key=len,
    )
    shown = ", ".join(differences[:MOST_DIFFERENCES]) + ", ..." * (len(differences) > MOST_DIFFERENCES)
    return f"made by {maker if maker.files else 'a config'} with {shown or 'other seeds, arms, data or code'}"


def delete(folder: Path) -> None:
    for result in folder.glob("*.json"):  # first, so that half a folder never counts as done
        result.unlink()
    shutil.rmtree(folder)
