VENV := .venv
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := $(VENV)/Scripts
else
PYTHON ?= python3
BIN := $(VENV)/bin
endif
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
export DVC_NO_ANALYTICS := 1
# DVC's stages and the tests find `dartboard` on the path.
ACTIVE := PATH="$$PWD/$(BIN):$$PATH"

.PHONY: install demo lint test test-cluster bench

install: $(VENV)/installed

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/runnable: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(PIP) -e .
	touch $@

$(VENV)/installed: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(PIP) -e ".[dev,slurm]"
	touch $@ $(VENV)/runnable

# DVC refuses a dvc.lock that git ignores, so an untracked one is removed. DVC's run cache makes it again.
demo: $(VENV)/runnable
	$(ACTIVE) dvc repro
	-@git clean --force --quiet dvc.lock
	@echo "The report is results/report/index.html. For MLflow's UI: $(BIN)/dartboard ui"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(ACTIVE) OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

# Ray binds to and probes other addresses, so it gets a network with only loopback. No process outlives the test.
test-cluster: install
	$(PIP) -e ".[ray]"
	$(ACTIVE) DARTBOARD_TEST_CLUSTER=1 RAY_USAGE_STATS_ENABLED=0 \
	unshare --map-root-user --net --pid --fork --kill-child --mount-proc \
	sh -c 'PATH="$$PATH:/usr/sbin:/sbin" ip link set lo up && $(BIN)/pytest -q tests/cluster; exit $$?'

# Each beside its peer. Most read the real data in ../shared/data. To run some: make bench BENCHMARKS="sweep rwfv"
BENCHMARKS ?= forward sweep rwfv kills reading labelling finetuning scoring forecasters minute_bars trader factors factors_kunquant factors_memory alphalens winners false_winners power reporting commands

bench: install
	$(PIP) -e ".[bench]"
	export $(ACTIVE); set -e; for name in $(BENCHMARKS); do echo; echo "== $$name"; $(BIN)/python benchmarks/$$name.py; done
