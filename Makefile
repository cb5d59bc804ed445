PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint format generate

install: .venv/.installed

.venv/.installed: pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "scoped-vpa needs Python 3.11 or newer: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q common recommender updater admission cli lab
	touch $@

demo: install
	$(BIN)/vpa demo

# One process runs the tests that need a cluster, one at a time, while the other runs the rest.
test: install
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

generate:: install
	$(BIN)/python -m tools.generate

-include make/*.mk
