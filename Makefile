PYTHON ?= python3
VENV ?= .venv
SEEDS ?= 100000
BIN := $(VENV)/bin

.PHONY: demo test test-all simulate faults speed mutants lint format

demo: $(VENV)/.test
	$(BIN)/threadwise demo

test: $(VENV)/.test
	$(BIN)/pytest -n 4 --dist loadfile

test-all: $(VENV)/.test
	$(BIN)/pytest -n 2 --dist loadfile -m ""

simulate: $(VENV)/.test
	$(BIN)/python -m tests.simulation $(SEEDS)

faults: $(VENV)/.test
	$(BIN)/pytest -m slow -s --tb=short tests/faults

speed: $(VENV)/.test
	$(BIN)/python -m benchmarks.speed

mutants: $(VENV)/.test $(VENV)/.mutants
	$(BIN)/python benchmarks/mutants.py --at-least 90

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.lint
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("threadwise needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.test $(VENV)/.lint $(VENV)/.mutants: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
