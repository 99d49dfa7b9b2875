"""Records from SDF and XYZ files. Each is cut out before parsing, so a bad one shifts no other."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDetermineBonds

from qview.data.bonds import bonds_from_smiles
from qview.data.checks import check_geometry, check_size
from qview.data.records import Record, failing, plain
from qview.samples import BOND_TYPES

_QM9_FIELDS = (
    "tag",
    "index",
    "A",
    "B",
    "C",
    "mu",
    "alpha",
    "homo",
    "lumo",
    "gap",
    "r2",
    "zpve",
    "U0",
    "U",
    "H",
    "G",
    "Cv",
)
_SDF_FIELD = re.compile(r"^>.*<(.+?)>.*\n(.*)", re.MULTILINE)
_XYZ_FIELD = re.compile(r'([^\s=]+)\s*=\s*(?:"([^"]*)"|(\S+))')
BOND_SEARCH_STEPS = 100_000


def _from_mol_block(block: str) -> Chem.Mol:
    molecule = Chem.MolFromMolBlock(block, sanitize=False, removeHs=False)
    if molecule is None or not molecule.GetNumAtoms():
        raise ValueError("RDKit cannot read its atom and bond table")
    check_size(molecule.GetNumAtoms())
    Chem.SanitizeMol(molecule)
    if not molecule.GetConformer().Is3D() and molecule.GetNumAtoms() > 2:
        raise ValueError("it has 2D coordinates; give 3D ones, or a table of SMILES")
    return Chem.AddHs(molecule, addCoords=True)


def sdf_records(lines: Iterable[str]) -> Iterator[Record]:
    held: list[str] = []
    for number, line in enumerate(chain(lines, ["$$$$"]), 1):
        if not line.startswith("$$$$"):
            held.append(line)
            continue
        text, place = "".join(held), f"line {number - len(held)}"
        if len(re.findall(r"^M  END", text, re.MULTILINE)) > 1:
            yield Record(place, failing("it runs into the next one; a $$$$ line is missing"))
        elif text.strip():
            fields = {plain(name): value for name, value in _SDF_FIELD.findall(text)}
            yield Record(place, partial(_from_mol_block, text), {"title": held[0]} | fields)
        held = []


def _atoms(rows: list[str]) -> tuple[np.ndarray, np.ndarray]:
    table, numbers, positions = Chem.GetPeriodicTable(), [], []
    for row in rows:
        symbol, *rest = row.replace("*^", "e").split()
        try:
            numbers.append(int(symbol) if symbol.isdigit() else table.GetAtomicNumber(symbol.capitalize()))
            x, y, z = map(float, rest[:3])
        except (RuntimeError, ValueError):
            raise ValueError(f"{row.strip()[:60]!r} is not an element with three coordinates") from None
        positions.append((x, y, z))
    return np.array(numbers), np.array(positions)


def _from_frame(count: int, rows: list[str], is_qm9: bool, charge: str) -> Chem.Mol:
    check_size(count)
    if len(rows) != count + 3 * is_qm9:
        raise ValueError(f"it announces {count} atoms and has {len(rows) - 3 * is_qm9}")
    numbers, positions = _atoms(rows[:count])
    check_geometry(numbers, positions)
    molecule, conformer = Chem.RWMol(), Chem.Conformer(count)
    for number in numbers.tolist():
        molecule.AddAtom(Chem.Atom(number))
    conformer.SetPositions(positions)
    molecule.AddConformer(conformer)
    if is_qm9:
        for i, j, kind in bonds_from_smiles(
            rows[count + 1].split()[-1], numbers.astype(np.uint8), positions
        ).tolist():
            molecule.AddBond(i, j, Chem.BondType.names[BOND_TYPES[kind - 1].upper()])
        molecule.UpdatePropertyCache(strict=False)
        return molecule
    try:
        rdDetermineBonds.DetermineBonds(
            molecule, charge=round(float(charge)), maxIterations=BOND_SEARCH_STEPS
        )
    except (ValueError, RuntimeError, IndexError) as error:
        raise ValueError(
            f"RDKit finds no bonds for it at charge {charge}; write charge=N on its comment line, or use SDF"
        ) from error
    Chem.SanitizeMol(molecule)
    return molecule


def _frame(place: str, frame: list[str]) -> Record:
    count, comment, *rows = (*frame, "")
    if not count.strip().isdigit():
        return Record(place, failing("it does not start with its number of atoms"))
    words = comment.split()
    if is_qm9 := len(words) == len(_QM9_FIELDS) and words[0] == "gdb":
        fields = dict(zip(map(plain, _QM9_FIELDS), words, strict=True))
    else:
        fields = {"comment": comment} | {
            plain(name): quoted or bare for name, quoted, bare in _XYZ_FIELD.findall(comment)
        }
    return Record(
        place,
        partial(
            _from_frame, int(count), [row for row in rows if row.strip()], is_qm9, fields.get("charge", "0")
        ),
        fields,
    )


def xyz_records(lines: Iterable[str]) -> Iterator[Record]:
    """A frame runs to the next line that is a lone number, whatever its own count says."""
    frame: list[str] = []
    for number, line in enumerate(chain(lines, ["0"]), 1):
        if line.strip().isdigit() and len(frame) > 1:
            yield _frame(f"line {number - len(frame)}", frame)
            frame = []
        if frame or line.strip():
            frame.append(line)
    if len(frame) > 1:
        yield _frame(f"line {number - 1}", frame[:1])


PARSERS = {
    ".sdf": sdf_records,
    ".sd": sdf_records,
    ".mol": sdf_records,
    ".xyz": xyz_records,
    ".extxyz": xyz_records,
}
