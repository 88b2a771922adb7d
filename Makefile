# Each target installs what it needs into .venv, the first time it is run.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
MLX_PYTHON ?= python3.13
DEMO := build/demo

.PHONY: demo test lint recipes run-recipes wine bench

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

# These frameworks are too large for the usual environment.
recipes:
	$(MAKE) VENV=$(VENV)-recipes run-recipes

run-recipes: $(VENV)/.recipes
	$(BIN)/python -m pytest tests/test_recipes.py -m frameworks

wine: $(VENV)/.base
	PYTHON=$(BIN)/python scripts/test_wine.sh $(ARGS)

bench: $(VENV)/.dev .venv-mlx/.ready
	$(BIN)/python scripts/bench/run.py $(if $(SRC),"$(SRC)") $(ARGS)

# mlx-data, a peer in the benchmark, has no build for Python 3.14.
.venv-mlx/.ready:
	$(MLX_PYTHON) -m venv .venv-mlx
	.venv-mlx/bin/python -m pip install --quiet mlx-data numpy
	@touch $@

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip

$(VENV)/.base: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.recipes: $(VENV)/.%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
