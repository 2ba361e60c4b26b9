PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint chaos bench

demo: .venv-demo/installed
	.venv-demo/bin/python examples/crash_demo.py

test: $(VENV)/installed
	scripts/install-test-services
	$(BIN)/pytest -q -n auto $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

chaos: $(VENV)/installed
	scripts/install-test-services
	$(BIN)/python -m chaos $(ARGS)

bench: .venv-bench/installed
	scripts/install-test-services
	.venv-bench/bin/python -m compileall -q src  # As pip has done for the peers.
	.venv-bench/bin/python -m benchmarks $(ARGS)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e '.[test,lint]'
	touch $@

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e .
	touch $@

.venv-bench/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q -e '.[all]' -r benchmarks/requirements.txt
	touch $@
