PYTHON ?= python3
# `make repro VENV=` uses the active environment, such as the one of environment.yml.
VENV ?= .venv
READY := $(if $(VENV),$(VENV)/installed)
RUN := $(if $(VENV),. $(VENV)/bin/activate &&)

.PHONY: repro test lint lab

repro: $(READY)
ifdef PROFILE
	$(RUN) dnl stage switch "$$PROFILE"
endif
	$(RUN) { git rev-parse 2>/dev/null || git init --quiet; } && dvc repro

test: $(READY)
	$(RUN) pytest --nbmake

lint: $(READY)
	$(RUN) ruff check && ruff format --check && mypy

lab: $(READY)
	$(RUN) jupyter lab notebooks

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
