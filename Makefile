# Every target installs what it needs into .venv.
PYTHON ?= $(shell for p in python3.12 python3.11 python3; do \
	$$p -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 12)))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
NOW := $(shell date +%Y%m%d-%H%M%S)

.PHONY: drive test lint model regression-route bench setup

drive: .venv/has-runtime
	$(BIN)/splatpilot drive --sim --seconds 60 --out out/drive-$(NOW)

test: .venv/has-all
	$(BIN)/pytest -m 'not real_time' --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
	$(BIN)/pytest -m real_time

lint: .venv/has-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

model: .venv/has-all
	$(BIN)/splatpilot train --out out/model

regression-route: .venv/has-all
	$(BIN)/python tests/routes/record.py

bench: .venv/has-all
	for script in benchmarks/*.py; do $(BIN)/python $$script || exit; done

setup: .venv/has-all

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "splatpilot needs Python 3.11 or 3.12, and neither is on PATH." \
		"Install one, or name it: make PYTHON=/path/to/python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/has-runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/has-all: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[train,logs,dev]'
	@touch $@ .venv/has-runtime
