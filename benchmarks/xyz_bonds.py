"""Write molecules as XYZ, read them back, and count those that keep their bonds.

Run it as `python -m benchmarks.xyz_bonds molecules.smi`. Each molecule gets an ETKDG conformer that MMFF
relaxes, and its atoms are shuffled. The comment line gives the charge of ions only.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from rdkit import Chem, rdBase

import qview
from tests.support.chemistry import bonds_of, is_resonance_form, spread_out, xyz_frame


def shuffled_conformers(smiles):
    random = np.random.default_rng(0)
    for text in smiles:
        try:
            molecule = spread_out(text)
        except AssertionError:
            print(f"no conformer: {text}")
            continue
        yield text, Chem.RenumberAtoms(molecule, random.permutation(molecule.GetNumAtoms()).tolist())


def outcome(molecule, bonds):
    if {(frozenset(b[:2]), b[2]) for b in bonds} == {(frozenset(b[:2]), b[2]) for b in bonds_of(molecule)}:
        return "same bonds"
    return "resonance form" if is_resonance_form(molecule, bonds) else "other bonds"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("smiles", type=Path, help="a file with one SMILES at the start of each line")
    lines = parser.parse_args().smiles.read_text().splitlines()
    with rdBase.BlockLogs():
        texts, molecules = zip(
            *shuffled_conformers(line.split()[0] for line in lines if line.strip()), strict=True
        )
    charges, skipped = list(map(Chem.GetFormalCharge, molecules)), []
    comments = [f"charge={charge}" if charge else "" for charge in charges]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "molecules.xyz")).write_text("".join(map(xyz_frame, molecules, comments)))
        read, started = qview.read_molecules, time.process_time()
        found = read(path, skipped=skipped)
        seconds = time.process_time() - started
    counts = Counter({"same bonds": 0, "resonance form": 0, "other bonds": 0, "refused": len(skipped)})
    for number, reason in skipped:
        print(f"refused: {texts[int(number) - 1]}: {reason}")
    for number, bonds in zip(found.ids, found.bonds, strict=True):
        counts[result := outcome(molecules[int(number) - 1], bonds[bonds[:, 2] > 0].tolist())] += 1
        if result == "other bonds":
            print(f"other bonds: {texts[int(number) - 1]}")
    print(f"{len(molecules):,} molecules, {np.count_nonzero(charges):,} with a net charge: {dict(counts)}")
    print(f"{1000 * seconds / len(molecules):.1f} ms of one core for each")


if __name__ == "__main__":
    main()
