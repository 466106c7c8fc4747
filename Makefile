# Needs only make and Python 3.11 or later. PYTHON=/path/to/python chooses the interpreter.
VENV ?= .venv
BIN := $(VENV)/bin
PYTHON_HERE := $(firstword $(wildcard $(BIN)/python) python3)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile

NODE_HOME := $(CURDIR)/.tools/node
NODE_MODULES := console/node_modules/.package-lock.json
MAKEFLAGS += --no-print-directory
export PATH := $(NODE_HOME)/bin:$(PATH)

# The tests start hundreds of processes, each of which would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo quick test lint bench chaos simulate deploy-check servers browser deploy-tools node
.PHONY: lint-python lint-console released-manual console openapi screenshots constraints
.NOTPARALLEL:

help:
	@echo "make demo         run an example workflow on a real worker and beat"
	@echo "make quick        run the tests that need no server, worker, browser or tool, on SQLite"
	@echo "make test         lint, then run every test (ARGS='-k timer' goes to pytest)"
	@echo "make lint         ruff, mypy and import-linter, and the console's checks and unit tests"
	@echo "make bench        check every speed target (ARGS='--only steps' goes to the benchmark)"
	@echo "make chaos        run 100,000 instances through injected faults (ARGS='--help' lists options)"
	@echo "make simulate     run 10,000 seeds of the simulation (ARGS='--help' lists options)"
	@echo "make deploy-check check deploy/, installing every dependency as its Dockerfile does"
	@echo "make released-manual  run the last release's docs examples, examples/ and starter on this code"
	@echo "make servers      install PostgreSQL, Redis, RabbitMQ, PgBouncer and libfaketime if missing"
	@echo "make browser      install Chromium if it is missing"
	@echo "make deploy-tools install the programs that check deploy/ if they are missing"
	@echo "make node         install Node if it is missing"
	@echo "make console      build the console's bundle, after its source has changed"
	@echo "make screenshots  picture every page of the console, into .tools/screenshots"
	@echo "make openapi      write the OpenAPI document and the console's types, after a route has changed"
	@echo "make constraints  pin the newest versions of all dependencies"

demo: $(VENV)/.runtime
	$(BIN)/stepwell demo

quick: $(VENV)/.development
	$(BIN)/pytest --quick -n 3 --dist worksteal $(ARGS)

# Four processes suit two cores, since the tests of fleets mostly wait.
test: node
	$(MAKE) lint-console & console=$$!; \
	$(MAKE) servers browser deploy-tools lint-python; python=$$?; \
	wait $$console && exit $$python
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

lint: lint-python lint-console

lint-python: $(VENV)/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy -p stepwell -p benchmarks

lint-console: $(NODE_MODULES)
	cd console && npm run --silent check
	sh scripts/check-generated.sh

bench: servers
	$(BIN)/python -m benchmarks $(ARGS)

chaos: servers
	$(BIN)/python -m tests.chaos $(ARGS)

simulate: servers
	$(BIN)/python -m tests.proof.simulation $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m tests.proof.simulation --database postgres --seeds 300)

deploy-check: servers deploy-tools
	DEPLOY_CHECK=1 $(BIN)/pytest tests/deploy $(ARGS)

released-manual: servers
	$(BIN)/pytest tests/upgrades/released_manual.py $(ARGS)

servers: $(VENV)/.development
	@sh scripts/install-servers.sh $(BIN)/python

browser: $(VENV)/.development
	@sh scripts/install-browser.sh $(BIN)/python

deploy-tools: $(VENV)/.development
	@sh scripts/install-deploy-tools.sh $(BIN)/python

node:
	@sh scripts/install-node.sh "$(NODE_HOME)"

console: $(NODE_MODULES)
	cd console && npm run --silent build

screenshots: browser
	$(BIN)/python -m scripts.screenshots .tools/screenshots

openapi: $(NODE_MODULES)
	$(PYTHON_HERE) scripts/write-openapi.py
	cd console && npm run --silent types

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

# npm ci would empty the folder that a linked node_modules shares with other checkouts.
$(NODE_MODULES): console/package.json console/package-lock.json | node
	@test -L console/node_modules || (cd console && npm ci --ignore-scripts --no-audit --no-fund)
