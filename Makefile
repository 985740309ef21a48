PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs examples

demo: .venv/.installed
	$(BIN)/mvpa-pairs demo demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

docs: .venv/.installed-dev
	$(BIN)/mkdocs build --strict

examples: .venv/.installed
	set -e; for example in examples/*.py; do echo "$$example"; $(BIN)/python "$$example"; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.installed
