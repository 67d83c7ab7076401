PYTHON ?= python3
VENV := .venv
PIP := $(VENV)/bin/pip install --quiet --disable-pip-version-check -c constraints.txt
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

.PHONY: install demo lint test test-cluster bench

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(PIP) -e ".[dev,slurm]"
	touch $@

demo: install
	$(VENV)/bin/dvc repro
	@echo "The report is results/report/index.html. For MLflow's UI: $(VENV)/bin/dartboard ui"

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

test: lint
	OMP_NUM_THREADS=1 $(VENV)/bin/pytest -q -n 2 --dist loadfile

# Ray binds to and probes other addresses, so it gets a network with only loopback. No process outlives the test.
test-cluster: install
	$(PIP) -e ".[ray]"
	DARTBOARD_TEST_CLUSTER=1 RAY_USAGE_STATS_ENABLED=0 \
	unshare --map-root-user --net --pid --fork --kill-child --mount-proc \
	sh -c 'PATH="$$PATH:/usr/sbin:/sbin" ip link set lo up && $(VENV)/bin/pytest -q tests/cluster; exit $$?'

# Each beside its peer. Most read the real data in ../shared/data. To run some: make bench BENCHMARKS="sweep rwfv"
BENCHMARKS ?= sweep rwfv kills reading labelling finetuning forecasters trader factors alphalens winners false_winners power reporting commands

bench: install
	$(PIP) -e ".[bench]"
	set -e; for name in $(BENCHMARKS); do echo; echo "== $$name"; $(VENV)/bin/python benchmarks/$$name.py; done
