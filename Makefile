PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test test-all lint benchmark

# Profiles the example.
example: .venv/.cpu
	$(BIN)/paddle-compile-prof examples/run_classifier.py

# Tests with the newest Paddle. It needs nothing but Python.
test: .venv/.test
	$(BIN)/pytest -m "not browser" $(TEST_OPTIONS)

# Tests with Paddle 1.7, 2.6 and 3.3. docs/contributing.md lists what it needs.
test-all: test-3.3 test-1.7 test-2.6

test-%: .venv/.nox
	$(BIN)/nox --sessions "tests($*)"

lint: .venv/.nox
	$(BIN)/nox --sessions lint

benchmark: .venv/.cpu
	$(BIN)/pip install --quiet viztracer
	$(BIN)/python benchmarks/overhead.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/.cpu: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[cpu]"
	touch $@

.venv/.test: .venv/.cpu
	$(BIN)/pip install --quiet --editable ".[cpu,test]"
	touch $@

.venv/.nox: | $(BIN)/pip
	$(BIN)/pip install --quiet nox
	touch $@
