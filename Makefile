# Each target installs what it needs into .venv. ARGS goes to the tool: make test ARGS="-m mysql"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test test-trino lint benchmark

demo: $(INSTALLED)
	$(BIN)/id3sql demo $(ARGS)

# Four workers on any machine: each starts its own servers, and many tests wait for an event.
# Hundreds of them start the command, which would compile it afresh where Python writes no bytecode.
test: $(INSTALLED)-test
	$(BIN)/python -m compileall -q id3sql
	$(BIN)/pytest --numprocesses 4 $(ARGS)

test-trino: $(INSTALLED)-test
	$(BIN)/python -m tests.servers.trino $(BIN)/pytest -m trino $(ARGS)

# mypy follows imports into the optional drivers, which come with the test extra.
lint: $(INSTALLED)-lint $(INSTALLED)-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(INSTALLED)-benchmark $(INSTALLED)-asyncmy $(INSTALLED)-postgresql
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("id3sql needs Python 3.11 or later: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(INSTALLED)-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
