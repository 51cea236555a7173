VERSION := $(shell cat .python-version)
PYTHON ?= $(if $(shell command -v python$(VERSION)),python$(VERSION),python3)
# `make repro VENV=` uses the active environment, such as the one of environment.yml.
VENV ?= .venv
READY := $(if $(VENV),$(VENV)/installed)
RUN := $(if $(VENV),. $(VENV)/bin/activate &&)

.PHONY: repro notebooks test lint lab lock

# `dnl run` trains side by side; DVC then records the runs, and makes the tables and notebooks.
# Status 3 says that only some runs failed: DVC finishes what it can, and then names the cause.
repro: $(READY)
ifdef PROFILE
	$(RUN) dnl stage switch "$$PROFILE"
endif
	$(RUN) { dnl run $(if $(JOBS),--jobs $(JOBS)) || [ $$? = 3 ]; }
	$(RUN) { git rev-parse 2>/dev/null || git init --quiet; } && dvc repro

# Rewrites the report, the README's results and the notebooks' outputs from the committed scores.
notebooks: $(READY)
	$(RUN) dnl report --profile laptop && dnl report --profile gpu && dnl notebooks

test: $(READY)
	$(RUN) pytest --nbmake --numprocesses auto --maxprocesses 4

lint: $(READY)
	$(RUN) ruff check && ruff format --check && mypy

lab: $(READY)
	$(RUN) jupyter lab notebooks

# Pins every package, for every system. Add UPGRADE=1 to move on to the latest versions.
lock: $(READY)
	$(RUN) pip install --quiet uv && uv pip compile pyproject.toml --all-extras --universal \
	  --python-version $(VERSION) --no-annotate --custom-compile-command "make lock" --quiet \
	  $(if $(UPGRADE),--upgrade) --output-file constraints.txt

$(VENV)/installed: .python-version pyproject.toml constraints.txt
	$(PYTHON) scripts/install.py $(VENV)
	touch $@
