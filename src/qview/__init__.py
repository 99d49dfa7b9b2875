"""Quantum Fisher views for classical models, and paired tests of whether they help."""

from importlib import import_module
from typing import Any

# Imported on first use, so that a dry run never loads torch and a GPU box never needs RDKit.
_HOMES = {
    "BondGraphCircuit": "quantum.bond_graph",
    "Images": "samples",
    "JetCircuit": "quantum.own_circuits",
    "Jets": "samples",
    "MoleculeCircuit": "quantum.own_circuits",
    "Molecules": "samples",
    "OneParticleOneQubit": "quantum.one_particle",
    "OrthogonalLayer": "models.orthogonal",
    "QviewError": "errors",
    "TwoAtomTwoQubit": "quantum.two_atom",
    "fisher": "quantum.engines",
    "load_circuit": "results",
    "open_views": "results",
    "predict": "commands.apply",
    "read_images": "data.images",
    "read_jets": "data.jets",
    "read_molecules": "data.molecules",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qview' has no attribute {name!r}")
    return getattr(import_module(f"qview.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
