VERSION := $(shell cat .python-version)
BIN := .venv/bin
# Prints the interpreter's path if it is new enough.
PROBE := -c 'import sys; assert sys.version_info >= ($(subst .,$(shell echo ,),$(VERSION))); print(sys.executable)'
# Inside this folder, pyenv offers no version but the one in .python-version, so we also ask from outside.
PYTHON ?= $(shell for name in python$(VERSION) python3 python3.15; do \
	{ $$name $(PROBE) || (cd / && $$name $(PROBE)); } 2>/dev/null && break; done)

.PHONY: demo test quick-test lint

demo: .venv/installed
	$(BIN)/clipmill demo

test: .venv/installed
	$(BIN)/pytest

quick-test: .venv/installed
	$(BIN)/pytest tests/engine tests/storage tests/ingest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml .python-version
	@$(or $(PYTHON),false) $(PROBE) >/dev/null 2>&1 || \
		{ echo "clipmill needs Python $(VERSION) or later. Install it, or name it: make PYTHON=/path/to/python"; exit 1; }
	@$(BIN)/python $(PROBE) >/dev/null 2>&1 && test -x $(BIN)/pip || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m clipmill.finish_install dev
	touch $@
