"""Which files, and which of their jets, make up each source of jets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qview.data import sources
from qview.data.columnar import data_files, file_label
from qview.data.jets import has_details, stream_jets
from qview.data.pools import POOLS, WHOLE, pool_sizes
from qview.data.reading import Reading
from qview.errors import QviewError
from qview.files import read_json
from qview.samples import Jets

Pieces = Iterator[tuple[str, Jets]]


def _details_in_all(reading: Reading, files: Iterable[Path]) -> bool:
    layout = reading.data.get("columns"), reading.data.get("tree")
    reading.facts["without_details"] = next(
        (file.name for file in files if not has_details(file, *layout)), None
    )
    return not reading.facts["without_details"]


def _two_processes(reading: Reading) -> list[str]:
    reading.facts["classes"] = [reading.data["background"], reading.data["signal"]]
    return reading.facts["classes"]


def jetclass(reading: Reading) -> Pieces:
    """Equal numbers of both processes, from as few files as the split needs."""
    data, processes = reading.data, _two_processes(reading)
    if data["path"]:
        files = sources.jetclass_files(Path(data["path"]), processes)
    else:
        files = [
            Path(listing).parent / name for listing in reading.downloads for name in read_json(Path(listing))
        ]
    if len({file.name for file in files}) < len(files):
        raise QviewError(
            f"{data['path']} holds JetClass files of one name in several folders. Point at one copy."
        )
    details = _details_in_all(reading, files)
    for pool, size in pool_sizes(data["split"]).items():
        for label, process in enumerate(processes):
            own = [file for file in files if sources.jetclass_member(file.name) == (process, pool)]
            if not own:
                numbers = sources.JETCLASS_NUMBERS[pool]
                raise QviewError(
                    f"{data['path']} has no {pool} file of {process}: {process}_{numbers[0]:03}.root "
                    f"to {process}_{numbers[-1]:03}.root."
                )
            wanted = (size + label) // 2 if size else np.inf
            for jets in (
                jets for file in own for jets in stream_jets(file, data["particles"], details=details)
            ):
                jets = jets[: int(min(wanted, len(jets)))]
                yield pool, replace(jets, labels=np.full(len(jets), label))
                if not (wanted := wanted - len(jets)):
                    break


def jetclass_example(reading: Reading) -> Pieces:
    file = Path(reading.data["path"] or reading.downloads[0])
    wanted = [list(sources.JETCLASS_LABELS).index(process) for process in _two_processes(reading)]
    for jets in stream_jets(file, reading.data["particles"], details=_details_in_all(reading, [file])):
        if jets.labels is None:
            raise QviewError(f"{file} lacks JetClass's label branches. For other files, use `source: jets`.")
        yield (
            WHOLE,
            replace(jets, labels=(jets.labels == wanted[1]).astype(np.int64))[np.isin(jets.labels, wanted)],
        )


def top_tagging(reading: Reading) -> Pieces:
    folder, names = reading.data["path"], sources.TOP_TAGGING_FILES
    files = [Path(folder, name) for name in names.values()] if folder else list(map(Path, reading.downloads))
    reading.facts |= {"classes": ["QCD", "top"], "without_details": files[0].name}
    for (pool, name), file in zip(names.items(), files, strict=True):
        for jets in stream_jets(file, reading.data["particles"], label=name):
            yield pool, jets


def own_jets(reading: Reading) -> Pieces:
    data = reading.data
    origins = reading.origins()
    files = [(pool, origin, file) for pool, origin in origins.items() for file in data_files(origin)]
    details = _details_in_all(reading, (file for *_, file in files))
    reading.facts["classes"] = list(range(data["classes"]))
    for pool, origin, file in files:
        label = f"{pool}/" * (pool in POOLS) + file_label(file, origin)
        for jets in stream_jets(file, data["particles"], data["columns"], data["tree"], details, label):
            if jets.labels is None:
                raise QviewError(f"{file} has no known label column. Name it as data.columns.label.")
            if jets.labels.max() >= data["classes"]:
                raise QviewError(
                    f"{jets.ids[jets.labels.argmax()]} has the label {jets.labels.max()}, but "
                    "data.classes is "
                    f"{data['classes']}. Raise that, or name another column as data.columns.label."
                )
            yield pool, jets


def unlabelled(path: Path, data: dict[str, Any]) -> Iterator[Jets]:
    """New jets, read as a study read its own."""
    columns = {
        role: name for role, name in data.get("columns", {}).items() if role not in ("label", "weight")
    }
    for file in data_files(path):
        yield from stream_jets(
            file, data["particles"], columns, data.get("tree"), label=file_label(file, path)
        )
