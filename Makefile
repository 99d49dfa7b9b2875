PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
READY := $(VENV)/.ready

.PHONY: run test test-slow test-slurm gpu lint benchmark env

run: $(READY)
	$(VENV)/bin/snakemake --cores all

test: $(READY)
	$(VENV)/bin/pytest -n 2 --dist loadfile

test-slow: $(READY)
	$(VENV)/bin/pytest -n 2 -m slow

test-slurm: $(READY)
	$(VENV)/bin/pytest -m slurm

gpu: $(READY)
	$(VENV)/bin/pytest -m gpu
	$(VENV)/bin/python -m benchmarks --only gpu $(ARGS)

lint: $(READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/snakefmt --check Snakefile workflow
	$(VENV)/bin/snakemake --lint

benchmark: $(READY) .venv-peers/.ready
	$(VENV)/bin/python -m benchmarks $(ARGS)

env: $(READY)

# Apart, since the peer needs other versions of NumPy and JAX.
.venv-peers/.ready:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install tensorcircuit-ng==1.11.0 jax==0.7.1
	touch $@

$(READY): pyproject.toml constraints.txt
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
