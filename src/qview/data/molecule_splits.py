"""Split a user's molecules so that copies of one molecule, or of one scaffold, stay on one side."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from rdkit import Chem
from rdkit.Chem.Scaffolds.MurckoScaffold import GetScaffoldForMol

from qview.data.molecules import Fields, class_numbers, entries
from qview.data.pools import NOT_DRAWN, POOLS, WHOLE
from qview.data.reading import Reading
from qview.data.splits import deal
from qview.errors import QviewError
from qview.samples import Molecules

_POOL_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("validation", "valid", "val", "dev"), "validation"
)


def _group(structure: Chem.Mol, by_scaffold: bool) -> str:
    """Conformers and stereoisomers count as copies. A molecule without a ring is its own scaffold."""
    heavy = Chem.RemoveAllHs(structure, sanitize=False)
    heavy.UpdatePropertyCache(strict=False)
    Chem.FastFindRings(heavy)
    scaffold = GetScaffoldForMol(heavy) if by_scaffold and heavy.GetRingInfo().NumRings() else heavy
    return Chem.MolToSmiles(scaffold, isomericSmiles=False)


def _fill(groups: list[list[int]], room: dict[str, int], overflow: str) -> dict[str, list[int]]:
    """Each group goes whole to the first split that has room for it."""
    splits: dict[str, list[int]] = {name: [] for name in (*room, overflow)}
    for members in groups:
        splits[
            next((name for name, size in room.items() if len(splits[name]) + len(members) <= size), overflow)
        ] += members
    if empty := [name for name in room if not splits[name]]:
        raise QviewError(
            f"No molecule is left for the {empty[0]} split once copies are kept together. Make it larger."
        )
    return splits


def _pooled_groups(keys: list[str], pools: list[str], seed: int) -> dict[str, list[list[int]]]:
    """Groups of rows in random order, each in the pool nearest to testing that any of its rows names."""
    groups: dict[str, list[int]] = {}
    for row, key in enumerate(keys):
        groups.setdefault(key, []).append(row)
    pooled: dict[str, list[list[int]]] = {}
    for members in map(
        list(groups.values()).__getitem__, np.random.default_rng(seed).permutation(len(groups))
    ):
        side = min((pools[row] for row in members), key=(WHOLE, *POOLS).index)
        pooled.setdefault(side, []).append(members)
    return pooled


def _dealt(
    reading: Reading, molecules: Molecules, keys: list[str], pools: list[str]
) -> Iterator[tuple[str, Molecules]]:
    pooled, sizes = _pooled_groups(keys, pools, reading.data["split"]["seed"]), reading.sizes()
    for pool, groups in pooled.items():
        strays = [row for members in groups for row in members if pools[row] != pool]
        reading.left_out += [(name, f"a copy of it is in the {pool} set") for name in molecules.ids[strays]]
        groups[:] = [[row for row in members if pools[row] == pool] for members in groups]
    available = {pool: sum(map(len, groups)) for pool, groups in pooled.items()}
    for pool, room in deal(sizes, available).items():
        takes_the_rest = (
            "train" in room and isinstance(sizes["train"], float) and sum(room.values()) == available[pool]
        )
        splits = _fill(pooled[pool], room, "train" if takes_the_rest else NOT_DRAWN)
        reading.left_out += [(name, NOT_DRAWN) for name in molecules.ids[splits.pop(NOT_DRAWN, [])]]
        for split, rows in splits.items():
            yield split, molecules[rows]


def own_molecules(reading: Reading) -> Iterator[tuple[str, Molecules]]:
    data, split = reading.data, reading.data["split"]
    fields = Fields(
        data["target"],
        data["smiles"],
        data["id"],
        data["weight"],
        split["column"],
        data["task"] != "regression",
    )
    skipped = reading.left_out if data["bad_records"] == "skip" else None
    samples, labels, keys, pools = [], [], [], []
    for entry in entries(Path(data["path"]), fields, skipped):
        if entry.split is not None and entry.split not in _POOL_NAMES:
            raise QviewError(
                f"{data['path']}: molecule {entry.sample.ids[0]} has the split {entry.split!r}. Use "
                "train, validation or test."
            )
        samples.append(entry.sample)
        labels.append(entry.label)
        keys.append(_group(entry.structure, split["by"] == "scaffold"))
        pools.append(WHOLE if entry.split is None else _POOL_NAMES[entry.split])
    values = np.array(labels)
    if fields.classes:
        values, names = class_numbers(labels, data["classes"])
        if (len(names) == 2) != (data["task"] == "binary") or len(names) < 2:
            raise QviewError(
                f"data.task is {data['task']}, but the target has the {len(names)} classes {names[:10]}."
            )
        reading.facts["classes"] = names
    molecules = replace(Molecules.join(samples), labels=values)
    reading.facts["per_element"] = data["per_element"]
    reading.facts["heaviest"] = int(molecules.numbers.max())
    reading.dealt = True
    return _dealt(reading, molecules, keys, pools)
