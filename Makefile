PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
FETCH_POCL := echo "Fetching PoCL from conda-forge." && $(PIP_INSTALL) -e ".[pocl]" && $(BIN)/clref devices --install

.PHONY: run test lint docs bench device pocl

run: device
	$(BIN)/clref check

# Tests with these marks need more than Python; .ci/run installs that and runs them too.
test: $(VENV)/installed-dev pocl
	$(BIN)/pytest -n auto -m "not (browser or intel or oclgrind or slow)"

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the two pages of the manual that come from docstrings and help texts.
docs: $(VENV)/installed
	$(BIN)/python docs/generate.py

# On a GPU the peers need PyTorch: $(BIN)/pip install -e ".[bench]". Pass options in ARGS.
bench: device
	$(BIN)/python -m benchmarks $(ARGS)

# Status 3 says that no device works. Any other error is left for the command that follows to report.
device: $(VENV)/installed
	@$(BIN)/clref devices >/dev/null 2>&1 || [ $$? -ne 3 ] || { $(FETCH_POCL); }

# Some tests need PoCL, whatever other device there is.
pocl: $(VENV)/installed-dev
	@$(BIN)/clref devices --device pocl >/dev/null 2>&1 || { $(FETCH_POCL); }

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(PIP_INSTALL) -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(PIP_INSTALL) -e ".[dev]"
	touch $@ $(VENV)/installed
