PYTHON ?= python3
BIN := .venv/bin
# More than two cores need, since a test on a cluster spends much of its time waiting.
WORKERS ?= 4
# With no bytecode, each of the many services that the tests start would compile its source again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist=loadfile --no-loadscope-reorder

.PHONY: install demo test test-fast lint format generate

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

# Each worker has a lab of its own, and takes whole files so that a file's fixtures are set up once.
# In the order of their names, the short files without a cluster come last and even out the workers.
test: install
	$(PYTEST) --numprocesses=$(WORKERS)

test-fast: install
	$(PYTEST) --numprocesses=2 --ignore=tests/cluster

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

generate:: install
	$(BIN)/python -m tools.generate

-include make/*.mk
