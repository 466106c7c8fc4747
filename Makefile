# Needs only make and Python 3.11 or later. PYTHON=/path/to/python chooses the interpreter.
VENV ?= .venv
BIN := $(VENV)/bin
PYTHON_HERE := $(firstword $(wildcard $(BIN)/python) python3)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# The tests start hundreds of processes, each of which would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help openapi demo test lint bench servers browser constraints
.NOTPARALLEL:

help:
	@echo "make demo         run an example workflow on a real worker and beat"
	@echo "make test         lint, then run every test (ARGS='-k timer' goes to pytest)"
	@echo "make lint         ruff, mypy and import-linter"
	@echo "make bench        check every speed target (ARGS='--only steps' goes to the benchmark)"
	@echo "make servers      install PostgreSQL and Redis if they are missing"
	@echo "make browser      install Chromium if it is missing"
	@echo "make openapi      write the OpenAPI document and the console's types, after a route has changed"
	@echo "make constraints  pin the newest versions of all dependencies"

demo: $(VENV)/.runtime
	$(BIN)/stepwell demo

test: servers browser lint
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: $(VENV)/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy -p stepwell -p benchmarks
	$(BIN)/lint-imports

bench: servers
	$(BIN)/python -m benchmarks $(ARGS)

servers: $(VENV)/.development
	@sh scripts/install-servers.sh $(BIN)/python

browser: $(VENV)/.development
	@sh scripts/install-browser.sh $(BIN)/python

openapi:
	$(PYTHON_HERE) scripts/write-openapi.py
	cd console && npx --no openapi-typescript openapi.json --default-non-nullable=false -o src/api/schema.d.ts

constraints:
	@PYTHON="$(PYTHON)" sh scripts/pin-constraints.sh

$(BIN)/python:
	@PYTHON="$(PYTHON)" sh scripts/create-venv.sh $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

# mypy needs the bench extra to check benchmarks/.
$(VENV)/.development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable '.[test,bench]'
	@touch $@ $(VENV)/.runtime
