"""Read a user's molecules, record by record, with every label kept beside its own molecule."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from rdkit import Chem, rdBase

from qview import limits
from qview.data import tables
from qview.data.bonds import RADII, TYPE_BY_DOUBLED_ORDER
from qview.data.checks import check_depth, check_geometry, check_size
from qview.data.faults import naming_faults
from qview.data.records import Record, plain
from qview.data.structures import PARSERS
from qview.data.text_files import suffix_of, text_files
from qview.errors import QviewError
from qview.progress import Progress
from qview.samples import Molecules

_MISSING = ("", "nan", "na", "n/a", "#n/a", "none", "null", "-")


@dataclass(frozen=True)
class Fields:
    """The names of the columns, SDF properties or XYZ comment keys to read."""

    target: str | None = None
    smiles: str = "smiles"
    id: str | None = None
    weight: str | None = None
    split: str | None = None
    classes: bool = False
    """The target is a class, not a number."""


@dataclass(frozen=True)
class Entry:
    sample: Molecules
    """One molecule, without its label."""
    structure: Chem.Mol
    label: float | str | None
    split: str | None


def _text(value: Any) -> str:
    """Spreadsheets turn 7 into 7.0."""
    return (
        ""
        if value is None
        else str(int(value) if isinstance(value, float) and value % 1 == 0 else value).strip()
    )


def _value(record: Record, name: str) -> str:
    value = _text(record.fields.get(plain(name)))
    if value.casefold() in _MISSING:
        raise ValueError(f"its {name} is missing")
    return value


def _number(record: Record, name: str) -> float:
    value = _value(record, name)
    try:
        if "_" not in value and math.isfinite(number := float(value.replace("*^", "e"))):
            return number
    except ValueError:
        pass
    raise ValueError(f"its {name} is {value[:40]!r}, which is not a finite number")


def class_name(value: Any) -> str:
    """Yes and yes are one class, and so are 1 and 1.0."""
    try:
        return _text(float(value.replace(",", ".") if isinstance(value, str) else value))
    except ValueError:
        return str(value).strip().casefold()


def _records(path: Path, fields: Fields) -> Iterator[tuple[str, int, Record]]:
    """Each with the name of its file within `path`, and its number in that file."""
    with naming_faults(path):
        if suffix_of(path.name) in tables.SUFFIXES and path.is_file():
            used = [name for name in (fields.target, fields.id, fields.weight, fields.split) if name]
            numeric = [name for name in (fields.weight, None if fields.classes else fields.target) if name]
            files: Any = [("", tables.table_records(path, fields.smiles, used, numeric))]
        else:
            files = (
                (name, PARSERS[suffix_of(name or path.name)](lines))
                for name, lines in text_files(path, tuple(PARSERS))
            )
        for name, records in files:
            for number, record in enumerate(records, 1):
                yield name, number, record


def _entry(record: Record, name: str, fields: Fields, elements: Collection[int] | None) -> Entry:
    structure = record.build()
    check_size(structure.GetNumAtoms())
    numbers = np.array([atom.GetAtomicNum() for atom in structure.GetAtoms()])
    positions = structure.GetConformer().GetPositions()
    check_geometry(numbers, positions)
    if elements is not None and (unseen := sorted(set(numbers.tolist()) - set(elements))):
        symbols = ", ".join(map(Chem.GetPeriodicTable().GetElementSymbol, unseen))
        raise ValueError(f"it holds {symbols}, which the trained model never saw")
    # Dative and other unusual bonds count as the nearest of the four types.
    orders = [
        (b.GetBeginAtomIdx(), b.GetEndAtomIdx(), round(2 * b.GetBondTypeAsDouble()))
        for b in structure.GetBonds()
    ]
    bonds = np.array(orders, np.int16).reshape(-1, 3)
    bonds[:, 2] = TYPE_BY_DOUBLED_ORDER[bonds[:, 2].clip(2, 6)].clip(1)
    check_depth(positions, bonds, numbers)
    weights = np.array([_number(record, fields.weight)]) if fields.weight else None
    if weights is not None and weights[0] < 0:
        raise ValueError(f"its {fields.weight} is negative")
    label: float | str | None = None
    if fields.target:
        label = (
            class_name(_value(record, fields.target)) if fields.classes else _number(record, fields.target)
        )
    sample = Molecules(
        ids=np.array([_value(record, fields.id) if fields.id else name]),
        weights=weights,
        numbers=numbers.astype(np.uint8)[None],
        positions=positions[None],
        radii=RADII[numbers][None],
        bonds=np.concatenate([bonds, np.zeros((1, 3), np.int16)])[None],
    )
    return Entry(sample, structure, label, plain(_value(record, fields.split)) if fields.split else None)


def entries(
    path: Path,
    fields: Fields,
    left_out: list[tuple[str, str]] | None = None,
    elements: Collection[int] | None = None,
) -> Iterator[Entry]:
    """A bad record is an error or, where a list `left_out` is given, is skipped and added to it."""
    records = _records(path, fields)
    first = list(islice(records, 1))
    if not first:
        raise QviewError(f"{path} holds no molecules.")
    places: dict[str, str] = {}
    offered: set[str] = set()
    progress = Progress("molecules read")
    for file, number, record in chain(first, records):
        offered.update(record.fields)
        name = f"{file}:{number}" if file else str(number)
        where = f"{path / file}, record {number} ({record.place})"
        progress.advance(1)
        try:
            with rdBase.BlockLogs():
                entry = _entry(record, name, fields, elements)
        except (ValueError, RuntimeError) as error:
            reason = " ".join(str(error).split())
            if absent := [
                own
                for own in (fields.target, fields.id, fields.weight, fields.split)
                if own and plain(own) not in offered
            ]:
                reason += (
                    f" (the file has {', '.join(sorted(offered)[:40]) or 'no fields'}, and no {absent[0]})"
                )
            if left_out is None:
                raise QviewError(
                    f"{where}: {reason}. Mend it, or ask for bad records to be skipped."
                ) from None
            left_out.append(
                (_text(record.fields.get(plain(fields.id))) or name if fields.id else name, reason)
            )
            continue
        if (other := places.setdefault(str(entry.sample.ids[0]), where)) != where:
            raise QviewError(
                f"{where} has the id {entry.sample.ids[0]}, and so has {other}. Ids must be unique."
            )
        yield entry
    if not places:
        raise QviewError(
            f"{path} holds no usable molecule. The last was left out since {(left_out or [])[-1][1]}."
        )


def class_numbers(labels: list[Any], classes: list[Any] | None) -> tuple[np.ndarray, list[str]]:
    """By default, classes stand in the order of their numbers, or else of the alphabet."""

    def order(name: str) -> tuple[float, str]:
        return float(name) if name.lstrip("-").replace(".", "", 1).isdecimal() else math.inf, name

    names = list(map(class_name, classes)) if classes else sorted(set(labels), key=order)
    if len(names) > limits.CLASSES:
        raise QviewError(
            f"The target has {len(names):,} distinct values, and at most {limits.CLASSES} classes are "
            "taken. Is it a regression?"
        )
    if unknown := set(labels) - set(names):
        raise QviewError(
            f"The target has the value {min(unknown)!r}, which is not among the classes {names}."
        )
    return np.array(list(map(names.index, labels))), names


def read_molecules(
    path: str | Path,
    target: str | None = None,
    *,
    smiles: str = "smiles",
    id: str | None = None,
    weight: str | None = None,
    classes: list[Any] | None = None,
    skipped: list[tuple[str, str]] | None = None,
) -> Molecules:
    """The molecules of an SDF or XYZ file, a folder or archive of them, or a table of SMILES.

    `target`, `smiles`, `id` and `weight` name columns or properties. With `classes`, labels are places in
    that list. A bad record is an error, unless `skipped` is a list: then its id and reason go there.
    """
    read = [
        (entry.sample, entry.label)
        for entry in entries(Path(path), Fields(target, smiles, id, weight, None, bool(classes)), skipped)
    ]
    molecules, labels = Molecules.join([sample for sample, _ in read]), [label for _, label in read]
    if target is None:
        return molecules
    return replace(molecules, labels=class_numbers(labels, classes)[0] if classes else np.array(labels))
