# Each target installs what it needs into .venv, the first time it is run.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
DEMO := build/demo

.PHONY: demo test lint bench

demo: $(VENV)/.base
	$(if $(SRC),,$(BIN)/python scripts/draw_sample.py $(DEMO)/sample)
	$(BIN)/cifar2tfrecord convert "$(or $(SRC),$(DEMO)/sample)" $(DEMO)/out --overwrite
	$(BIN)/cifar2tfrecord verify $(DEMO)/out --source "$(or $(SRC),$(DEMO)/sample)"
	$(BIN)/cifar2tfrecord inspect $(DEMO)/out --preview $(DEMO)/sheet.png

test: $(VENV)/.dev
	$(BIN)/python -m pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.dev
	$(BIN)/python scripts/bench.py $(if $(SRC),"$(SRC)") $(ARGS)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip

$(VENV)/.base: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@
