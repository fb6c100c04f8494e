# Each target installs what it needs into .venv. ARGS goes to the tool: make test ARGS="-m mysql"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := $(VENV)/oldest
INSTALLED := $(VENV)/.installed

.PHONY: demo test test-slow test-oldest test-trino lint benchmark

demo: $(INSTALLED)
	$(BIN)/id3sql demo $(ARGS)

# Four workers on any machine: each starts its own servers, and many tests wait for an event.
# Hundreds of them start the command, which would compile it afresh where Python writes no bytecode.
test: MARKS := not slow
test-slow: MARKS := slow
test test-slow: $(INSTALLED)-test
	$(BIN)/python -m compileall -q id3sql
	$(BIN)/pytest --numprocesses 4 -m "$(MARKS)" $(ARGS)

# The tests that need no server, on the oldest version of each library that pyproject.toml allows.
test-oldest: $(INSTALLED)-lint
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip compile --quiet --python $(OLDEST) --resolution lowest-direct --no-deps \
		--extra asyncmy --extra postgresql --extra sklearn --extra trino pyproject.toml > $(OLDEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(OLDEST) --compile-bytecode \
		--constraints $(OLDEST)/pins.txt --editable '.[test]'
	$(OLDEST)/bin/pytest --numprocesses 3 -m "not (mysql or mariadb or postgresql)" $(ARGS)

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
