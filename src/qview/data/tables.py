"""Records from a table of SMILES: CSV as people save it, Parquet or Excel."""

import csv
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from rdkit import Chem
from rdkit.Chem import rdDistGeom, rdForceFieldHelpers

from qview.data.checks import check_size
from qview.data.records import Record, failing, plain
from qview.data.text_files import Allowance, lines, suffix_of
from qview.errors import QviewError

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx")
HEADER_WITHIN = 50
CONFORMER_SEED = 1
Rows = list[tuple[int, list[Any]]]
_NUMBER = re.compile(r"[+-]?[\d.,]*\d[.,]?(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_SPACING = str.maketrans(
    {"\N{MINUS SIGN}": "-"} | dict.fromkeys(" \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'")
)


def conformer(smiles: Any) -> Chem.Mol:
    """The same 3D structure for a molecule, however it is spelt and wherever it stands."""
    text = str(smiles or "").strip()
    molecule = Chem.MolFromSmiles(text, sanitize=False) if len(text.split()) == 1 and text.isascii() else None
    if molecule is None:
        raise ValueError(f"{text[:60]!r} is not a SMILES string" if text else "it has no SMILES")
    check_size(molecule.GetNumAtoms())
    Chem.SanitizeMol(molecule)
    molecule = Chem.AddHs(Chem.MolFromSmiles(Chem.CanonSmiles(text)))
    check_size(molecule.GetNumAtoms())
    settings: Any = rdDistGeom.ETKDGv3()
    settings.randomSeed, settings.maxIterations = CONFORMER_SEED, 200
    for settings.useRandomCoords in (False, True):
        if rdDistGeom.EmbedMolecule(molecule, settings) == 0:
            break
    else:
        raise ValueError("RDKit finds no conformer for it")
    if rdForceFieldHelpers.MMFFHasAllMoleculeParams(molecule):
        rdForceFieldHelpers.MMFFOptimizeMolecule(molecule)
    Chem.SanitizeMol(molecule)  # MMFF leaves its own idea of aromaticity behind
    return _parts_apart(molecule)


def _parts_apart(molecule: Chem.Mol) -> Chem.Mol:
    """RDKit embeds the ions of a salt on top of each other."""
    positions, edge = molecule.GetConformer().GetPositions(), 0.0
    for part in map(list, Chem.GetMolFrags(molecule)):
        positions[part] -= positions[part].mean(axis=0)
        positions[part, 0] += edge - positions[part, 0].min()
        edge = positions[part, 0].max() + 3
    molecule.GetConformer().SetPositions(positions)
    return molecule


def _candidates(path: Path) -> Iterator[tuple[Iterator[tuple[int, list[Any]]], str]]:
    """Each way to see the file as numbered rows, by separator or by sheet, with its separator."""
    if suffix_of(path.name) in (".parquet", ".pq"):
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(path)
        yield (
            enumerate(
                [table.column_names, *map(list, zip(*(c.to_pylist() for c in table.columns), strict=True))]
            ),
            "",
        )
    elif path.suffix.lower() == ".xlsx":
        import openpyxl

        with zipfile.ZipFile(path) as archive:
            Allowance(path).spend(sum(entry.file_size for entry in archive.infolist()))
        with path.open("rb") as file:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                yield enumerate(map(list, sheet.values), 1), ""
    else:
        with path.open("rb") as file:
            text = list(lines(file, path.name, Allowance(path)))
        for separator in sorted(
            ",;\t|", key=lambda mark: -sum(mark in line for line in text[:HEADER_WITHIN])
        ):
            reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
            yield ((reader.line_num, row) for row in reader), separator


def _is_empty(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def _table(path: Path, smiles: str) -> tuple[list[str], Rows, str]:
    found, first = [], None
    for rows, separator in _candidates(path):
        for _, row in islice(rows, HEADER_WITHIN):
            first = first or [cell for cell in row if not _is_empty(cell)]
            if plain(smiles) in (header := ["" if _is_empty(cell) else plain(cell) for cell in row]):
                found.append((header, [own for own in rows if not all(map(_is_empty, own[1]))], separator))
                break
        if found and separator:
            break
    if not found:
        raise QviewError(
            f"{path} has no column {smiles!r}; its first row is {first or []}. Name the SMILES column "
            "as `smiles`."
        )
    if len(found) > 1:
        raise QviewError(
            f"{path} has several sheets with a column {smiles!r}. Save the one to use on its own."
        )
    return found[0]


def _decimal_mark(path: Path, name: str, cells: list[str], separator: str) -> str:
    """Decided by the whole column. 1,234 alone could be either, and so could 1.234 among semicolons."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    marked = [(cell, max(".,", key=cell.rfind)) for cell in numbers if "." in cell or "," in cell]
    certain = {mark for cell, mark in marked if not _GROUPED[mark].fullmatch(cell)}
    if len(certain) > 1:
        raise QviewError(f"{path}: the column {name!r} mixes decimal points and decimal commas. Use one.")
    if certain or not marked:
        return certain.pop() if certain else "."
    marks, usual = {mark for _, mark in marked}, "," if separator == ";" else "."
    if marks == {usual} or (marks == {"."} and len(marked) == len(numbers)):
        return marks.pop()
    raise QviewError(
        f"{path}: in the column {name!r}, {marked[0][0]} may have a decimal mark or a thousands separator. "
        "Save it with decimal points and without thousands separators."
    )


def _with_decimal_points(path: Path, name: str, cells: list[Any], separator: str) -> list[Any]:
    texts = [cell.translate(_SPACING) if isinstance(cell, str) else "" for cell in cells]
    mark = _decimal_mark(path, name, texts, separator)
    grouping = ",."[mark == ","]

    def rewritten(cell: Any, text: str) -> Any:
        whole, *decimals = text.split(mark)
        if not _NUMBER.fullmatch(text) or (grouping in whole and not _GROUPED[grouping].fullmatch(whole)):
            return cell
        return ".".join([whole.replace(grouping, ""), *decimals])

    return [rewritten(cell, text) for cell, text in zip(cells, texts, strict=True)]


def table_records(path: Path, smiles: str, used: list[str], numeric: list[str]) -> Iterator[Record]:
    header, rows, separator = _table(path, smiles)
    rows = [
        (number, row)
        for number, row in rows
        if ["" if _is_empty(cell) else plain(cell) for cell in row] != header
    ]
    columns = {
        name: [row[place] if place < len(row) else None for _, row in rows]
        for place, name in enumerate(header)
        if name
    }
    for name in (smiles, *used):
        if header.count(plain(name)) > 1:
            raise QviewError(f"{path} has two columns named {name!r}. Rename one.")
    for name in numeric:
        if plain(name) in columns:
            columns[plain(name)] = _with_decimal_points(path, name, columns[plain(name)], separator)
    for index, (number, row) in enumerate(rows):
        fields, place = {name: cells[index] for name, cells in columns.items()}, f"row {number}"
        if separator and not all(map(_is_empty, row[len(header) :])):
            yield Record(place, failing(f"it has {len(row)} cells, and the header {len(header)}"), fields)
        else:
            yield Record(place, partial(conformer, fields[plain(smiles)]), fields)
