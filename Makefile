PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/package
	$(BIN)/tricd demo

# One thread a worker: torch's threads fight each other when there are more than cores.
test: .venv/tools
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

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
