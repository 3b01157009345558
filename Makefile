PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest lint

demo: .venv/package
	$(BIN)/tricd demo

# One thread a worker: torch's threads fight each other when there are more than cores.
PYTEST = OMP_NUM_THREADS=1 $(1)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test: .venv/tools
	$(call PYTEST,$(BIN))

test-oldest: .venv-oldest/tools
	$(call PYTEST,.venv-oldest/bin)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/package: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/tools: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@ .venv/package

.venv-oldest/tools: setup.cfg
	$(PYTHON) -m venv .venv-oldest
	sed -n 's/^ *\([a-z0-9_-]*\)>=\([0-9.]*\).*/\1==\2/p' setup.cfg > .venv-oldest/bounds.txt
	.venv-oldest/bin/python -m pip install --constraint .venv-oldest/bounds.txt --editable ".[dev]"
	touch $@
