PYTHON ?= python3
BIN := .venv/bin
# Every version is pinned in constraints.txt; `make pin` rewrites it from what .venv holds.
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint accuracy schemas pin

demo: .venv/.local
	$(BIN)/inkverify demo

test: .venv/.dev
	$(BIN)/python -m pytest --durations=10

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The training tests are here too, because `make test` does not download JAX.
accuracy: .venv/.dev .venv/.train
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile tests/accuracy tests/lab/test_training.py --corpora=$(CORPORA)

schemas: .venv/.dev
	$(BIN)/python -m inkverify_schemas.documents

pin: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
