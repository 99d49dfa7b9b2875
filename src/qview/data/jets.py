"""Read jets: keep each one's hardest particles, in order, with their place relative to the jet."""

from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
from numba import njit

from qview import limits
from qview.data.columnar import Chunk, data_files, file_label, open_columns
from qview.data.sources import JET_COLUMNS, JETCLASS_LABELS, PARTICLE_DETAILS
from qview.errors import QviewError
from qview.samples import Jets

CHUNK_JETS = 20_000
_JETCLASS = {
    **{role: f"part_{role}" for role in ("px", "py", "pz", "energy", "deta", "dphi", *PARTICLE_DETAILS)},
    **{role: role for role in ("jet_pt", "jet_energy")},
}
_TOP_TAGGING = {"px": "PX_{}", "py": "PY_{}", "pz": "PZ_{}", "energy": "E_{}", "label": "is_signal_new"}
Layout = dict[str, list[str]]


def _layout(path: Path, names: list[str], columns: Mapping[str, str] | None) -> Layout:
    """The file's columns for each role. In a name, {} stands for the particle's number."""
    present = set(names)

    def resolve(name: str) -> list[str]:
        if "{}" not in name:
            return [name] if name in present else []
        numbered = (name.replace("{}", str(n)) for n in count(name.replace("{}", "0") not in present))
        return list(takewhile(present.__contains__, numbered))

    for role, name in (columns or {}).items():
        if role not in JET_COLUMNS:
            raise QviewError(f"`columns` has no role {role!r}. Use {', '.join(JET_COLUMNS)}.")
        if not resolve(name):
            raise QviewError(f"{path} has no column {name!r} for {role}. It has: {', '.join(names[:50])}.")
    known = _TOP_TAGGING if "PX_0" in present else _JETCLASS
    if columns and {"px", "pt"} & set(columns):
        known = {}
    layout = {role: found for role, name in (known | dict(columns or {})).items() if (found := resolve(name))}
    if not (layout.keys() >= {"px", "py", "pz"} or layout.keys() >= {"pt", "eta", "phi"}):
        raise QviewError(
            f"{path} has no particle momenta under the names of JetClass or Top Tagging. Map px, py, pz and "
            f"energy, or pt, eta and phi, in `columns`. It has: {', '.join(names[:50])}."
        )
    if "label" not in layout and present >= set(JETCLASS_LABELS.values()):
        layout["one_hot"] = list(JETCLASS_LABELS.values())
    return layout


def has_details(path: Path, columns: Mapping[str, str] | None = None, tree: str | None = None) -> bool:
    with open_columns(path, tree) as file:
        return _layout(path, file.names, columns).keys() >= set(PARTICLE_DETAILS)


@njit(nogil=True, cache=True)
def _hardest(vectors: np.ndarray, counts: np.ndarray, kept: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each jet's hardest particles lie in `vectors` (-1 for none), and the sum of all its particles."""
    chosen, sums = np.full((len(counts), kept), -1), np.zeros((len(counts), 4))
    keys = np.empty((kept + 1, 2))
    start = 0
    for jet, size in enumerate(counts):
        held = 0
        for particle in range(start, start + size):
            for axis in range(4):
                sums[jet, axis] += vectors[axis, particle]
            px, py = np.float64(vectors[0, particle]), np.float64(vectors[1, particle])
            key = (
                px * px + py * py,
                px + 0.37 * py + 0.61 * vectors[2, particle],
            )  # ties must not follow the file
            place = held if key[0] > 0 else kept
            while key[0] > 0 and place > 0 and (keys[place - 1, 0], keys[place - 1, 1]) < key:
                if place < kept:
                    keys[place], chosen[jet, place] = keys[place - 1], chosen[jet, place - 1]
                place -= 1
            if place < kept:
                keys[place, 0], keys[place, 1], chosen[jet, place] = key[0], key[1], particle
                held = min(held + 1, kept)
        start += size
    return chosen, sums


class _Piece:
    """One chunk of a file."""

    def __init__(self, path: Path, first: int, layout: Layout, chunk: Chunk) -> None:
        self.path, self.first, self.layout, self.chunk = path, first, layout, chunk
        self.counts = self._ragged("px" if "px" in layout else "pt")[1]

    def refuse(self, faulty: np.ndarray, cause: str) -> None:
        if faulty.any():
            raise QviewError(f"{self.path}, jet {self.first + int(faulty.argmax())}: {cause}.")

    def _ragged(self, role: str) -> tuple[np.ndarray, np.ndarray]:
        arrays = [self.chunk[name] for name in self.layout[role]]
        values = np.stack([_numbers(array) for array in arrays], axis=1) if len(arrays) > 1 else arrays[0]
        if isinstance(values, np.ndarray) and values.dtype == object:
            return np.concatenate(list(values)), np.array([len(row) for row in values])
        if values.ndim != 2:
            raise QviewError(
                f"{self.path}: {self.layout[role][0]} must hold one list of particles for each jet."
            )
        if isinstance(values, np.ndarray):
            return values.ravel(), np.full(len(values), values.shape[1])
        return _numbers(ak.flatten(values)), ak.to_numpy(ak.fill_none(ak.num(values), 0))

    def of_particles(self, role: str) -> np.ndarray:
        (values, counts), name = self._ragged(role), self.layout[role][0]
        self.refuse(counts != self.counts, f"{name} has another number of particles than the momenta")
        if not (finite := np.isfinite(values)).all():
            owner = np.searchsorted(np.cumsum(counts), finite.argmin(), side="right")
            self.refuse(np.arange(len(counts)) == owner, f"{name} holds NaN or infinity (pad with zeros)")
        return values

    def of_jets(self, role: str, place: int = 0) -> np.ndarray:
        name = self.layout[role][place]
        values = _numbers(self.chunk[name]).reshape(len(self.counts))
        if values.dtype.kind not in "biuf":
            raise QviewError(f"{self.path}: {name} must hold numbers.")
        self.refuse(~np.isfinite(values), f"{name} is NaN or infinite")
        return values

    def momenta(self) -> np.ndarray:
        if "px" in self.layout:
            vector = [self.of_particles(role) for role in ("px", "py", "pz")]
        else:
            pt, eta, phi = (self.of_particles(role).astype(float) for role in ("pt", "eta", "phi"))
            eta = np.where(pt > 0, eta, 0)
            vector = [pt.clip(0) * part for part in (np.cos(phi), np.sin(phi), np.sinh(eta))]
        if "energy" in self.layout:
            return np.array([*vector, self.of_particles("energy")], np.float32)
        mass = self.of_particles("mass") if "mass" in self.layout else 0
        energy = np.sqrt(sum(np.square(part, dtype=float) for part in (*vector, mass)))
        return np.array([*vector, energy * (np.hypot(*vector[:2]) > 0)], np.float32)

    def labels(self) -> np.ndarray | None:
        if "one_hot" in self.layout:
            return np.argmax(
                [self.of_jets("one_hot", place) for place in range(len(JETCLASS_LABELS))], axis=0
            )
        if "label" not in self.layout:
            return None
        labels = self.of_jets("label").astype(float)
        self.refuse(
            (labels < 0) | (labels % 1 != 0), f"{self.layout['label'][0]} is no class number 0, 1, ..."
        )
        return labels.astype(np.int64)


def _numbers(array: Any) -> np.ndarray:
    """A missing value becomes NaN, and is refused as one."""
    values = array if isinstance(array, np.ndarray) else ak.to_numpy(array)
    return np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else np.ma.getdata(values)


def _jets(piece: _Piece, label: str, particles: int) -> Jets:
    layout, momenta = piece.layout, piece.momenta()
    chosen, sums = _hardest(momenta, piece.counts.astype(np.int64), particles)
    real = chosen >= 0
    piece.refuse(~real[:, 0], "it has no particle with a transverse momentum")

    def kept(values: np.ndarray) -> np.ndarray:
        return np.where(real, values[..., chosen], 0)

    px, py, pz, energy = kept(momenta).astype(float)
    piece.refuse((real & (energy <= 0)).any(axis=1), "a particle's energy is not positive")
    pt, summed_pt = np.hypot(px, py), np.hypot(sums[:, 0], sums[:, 1])
    jet_pt = piece.of_jets("jet_pt") if "jet_pt" in layout else summed_pt
    jet_energy = piece.of_jets("jet_energy") if "jet_energy" in layout else sums[:, 3]
    piece.refuse((jet_pt <= 0) | (jet_energy <= 0), "the jet's pT or energy is not positive")
    if layout.keys() >= {"deta", "dphi"}:
        deta, dphi = kept(piece.of_particles("deta")), kept(piece.of_particles("dphi"))
    else:
        jet_eta, jet_phi = (
            np.arcsinh(sums[:, 2:3] / summed_pt[:, None]),
            np.arctan2(sums[:, 1:2], sums[:, :1]),
        )
        deta = (np.arcsinh(pz / np.where(real, pt, 1)) - jet_eta) * np.where(jet_eta < 0, -1, 1)
        dphi = np.arctan2(py, px) - jet_phi
    dphi = np.where(np.abs(dphi) > np.pi, (dphi + np.pi) % (2 * np.pi) - np.pi, dphi)
    details = weights = None
    if layout.keys() >= set(PARTICLE_DETAILS):
        details = np.stack([kept(piece.of_particles(role)) for role in PARTICLE_DETAILS], axis=-1).astype(
            np.float32
        )
    if "weight" in layout:
        weights = piece.of_jets("weight").astype(float)
        piece.refuse(weights < 0, "its weight is negative")
    return Jets(
        ids=np.array([f"{label}:{piece.first + row}" for row in range(len(real))]),
        labels=piece.labels(),
        weights=weights,
        vectors=np.stack([px, py, pz, energy], axis=-1).astype(np.float32),
        points=(np.stack([pt / jet_pt[:, None], deta, dphi], axis=-1) * real[..., None]).astype(np.float32),
        energies=jet_energy.astype(np.float32),
        details=details,
    )


def stream_jets(
    path: Path,
    particles: int,
    columns: Mapping[str, str] | None = None,
    tree: str | None = None,
    details: bool = True,
    label: str | None = None,
) -> Iterator[Jets]:
    with open_columns(path, tree) as file:
        layout = _layout(path, file.names, columns)
        layout = {role: names for role, names in layout.items() if details or role not in PARTICLE_DETAILS}
        first = 0
        for chunk in file.chunks(
            list(dict.fromkeys(name for names in layout.values() for name in names)), CHUNK_JETS
        ):
            jets = _jets(_Piece(path, first, layout, chunk), label or path.name, particles)
            first += len(jets)
            yield jets


def read_jets(
    path: str | Path, particles: int = 128, columns: Mapping[str, str] | None = None, tree: str | None = None
) -> Jets:
    """The jets of a ROOT, Parquet or HDF5 file, or of a folder of them, each cut to its hardest particles.

    JetClass and Top Tagging files need no `columns`; docs/own-data.md lists the roles.
    """
    if not 1 <= particles <= limits.QUBITS:
        raise QviewError(f"particles is {particles}; it must lie between 1 and {limits.QUBITS}.")
    files = data_files(Path(path))
    details = all(has_details(file, columns, tree) for file in files)
    pieces = [
        jets
        for file in files
        for jets in stream_jets(file, particles, columns, tree, details, file_label(file, Path(path)))
    ]
    if not pieces:
        raise QviewError(f"{path} holds no jets.")
    return Jets.join(pieces)
