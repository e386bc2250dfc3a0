PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile
NOX := .nox/runner/bin/nox
PADDLE := $(shell tail -n 1 tests/paddles.txt)
PYTEST := EXPECT_PADDLE=$(lastword $(subst ==, ,$(PADDLE))) $(BIN)/pytest
# Installing compiles these, so an editable install does not follow them by itself.
COMPILED := hatch_build.py $(wildcard $(addprefix hooks/paddle_compile_hooks/runtime/cpp/*,.cpp .h .map))

# Modules are compiled when first imported, not when installed, so the result has to be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: example test test-all test-1.7 test-2.6 test-browser test-paddlex test-pythons test-trained test-wheels test-windows wheels lint benchmark

# Profiles the example.
example: .venv/.cpu
	$(BIN)/paddle-compile-prof examples/run_classifier.py

# Tests with the newest Paddle.
test: .venv/.test
	$(PYTEST) -m "not browser and not paddlex and not trained" --numprocesses auto --maxprocesses 4 --dist loadfile $(TEST_OPTIONS)

# Every test, once for each Paddle that it applies to. docs/contributing.md lists what it needs.
test-all: test test-2.6 test-1.7 test-pythons test-paddlex test-trained test-browser test-wheels test-windows

test-1.7 test-2.6: test-%: $(NOX)
	$(NOX) --sessions "tests($*)" -- $(TEST_OPTIONS)

test-paddlex test-pythons test-trained: test-%: $(NOX)
	$(NOX) --sessions $* -- $(TEST_OPTIONS)

test-browser: .venv/.test
	$(PYTEST) -m browser $(TEST_OPTIONS)

test-wheels: wheels
	$(NOX) --sessions manylinux -- $(TEST_OPTIONS)

# Windows' Python and Paddle, under Wine.
test-windows: $(NOX)
	PATH=$(CURDIR)/.nox/runner/bin:$$PATH tools/windows_env.sh .nox/windows
	EXPECT_PADDLE=3 .nox/windows/run venv/Scripts/python.exe -P -m pytest tests/systems tests/sidecar/test_loops.py $(TEST_OPTIONS)

lint wheels: $(NOX)
	$(NOX) --sessions $@

benchmark: .venv/.cpu
	$(BIN)/python benchmarks/launch.py
	$(BIN)/python benchmarks/first_step.py
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/layer.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade pip

.venv/.cpu: pyproject.toml tests/paddles.txt $(COMPILED) | $(BIN)/pip
	$(INSTALL) $(PADDLE) --editable ".[cpu]"
	touch $@

.venv/.test: .venv/.cpu
	$(INSTALL) $(PADDLE) --editable ".[cpu,test]"
	touch $@

# Apart from .venv, so that `make --jobs` never has two pips write to one environment.
$(NOX):
	$(PYTHON) -m venv .nox/runner
	$(@D)/pip install --quiet --no-compile "nox[uv]"
