PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
READY := $(VENV)/.ready

.PHONY: run test test-slow test-slurm lint env

run: $(READY)
	$(VENV)/bin/snakemake --cores all

test: $(READY)
	$(VENV)/bin/pytest -n 2 --dist loadfile

test-slow: $(READY)
	$(VENV)/bin/pytest -n 2 -m slow

test-slurm: $(READY)
	$(VENV)/bin/pytest -m slurm

lint: $(READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/snakefmt --check Snakefile workflow
	$(VENV)/bin/snakemake --lint

env: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
