# Needs Python 3.11 or newer and Node 20. Every target does its own set-up.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(CURDIR)/node_modules/.bin:$(PATH)
export SOLCX_BINARY_PATH := $(CURDIR)/scripts/toolchain
# An installed package has its bytecode. Without it, every process of a test or benchmark compiles.
unexport PYTHONDONTWRITEBYTECODE
PARALLEL := OMP_NUM_THREADS=1 $(BIN)/pytest -q -p no:pytest-brownie -n auto --dist loadfile

.PHONY: setup demo test test-contracts test-python quick lint types imports links artifacts slither bench lock

setup: .venv/.installed node_modules/.installed

demo: setup
	$(BIN)/covey demo $(ARGS)

# All that a bare `brownie test` runs, in two lanes: only the contracts' tests need Brownie's chain.
test: setup
	$(MAKE) -j2 test-contracts test-python

test-contracts: lint
	$(BIN)/brownie test tests/contracts $(ARGS)

test-python: setup
	$(PARALLEL) --no-loadscope-reorder --ignore tests/contracts $(ARGS)

# The tests that start no federation and need no Brownie.
QUICK := tests/prover tests/coalition $(wildcard tests/test_*.py) \
	$(addprefix tests/client/,data importers peers standalone training exports test_config.py test_state.py)

quick: imports
	$(BIN)/ruff check .
	$(PARALLEL) $(QUICK) $(ARGS)

lint: types imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	node_modules/.bin/solhint --disc --noPoster --max-warnings 0 'contracts/**/*.sol'
	$(BIN)/python -m scripts.build_artifacts --check

types: links
	cd build/types && $(BIN)/mypy --config-file ../../pyproject.toml $(or $(FILES),covey scripts)

imports: links
	cd build/types && $(BIN)/lint-imports --no-logo ../../pyproject.toml

# mypy and import-linter do not follow package-dir, so they get links, laid out as the wheel is.
links: setup
	@mkdir -p build/types/covey
	@ln -sfn ../../scripts build/types/scripts
	@for name in client coalition prover; do ln -sfn ../../../$$name build/types/covey/$$name; done

artifacts: setup
	$(BIN)/python -m scripts.build_artifacts
	COVEY_RENEW_SNAPSHOT=1 $(BIN)/pytest -q -p no:pytest-brownie tests/contracts/test_snapshot.py

# Brownie pins its dependencies exactly, so slither gets an environment of its own.
slither: setup
	test -x build/slither/bin/slither || { $(PYTHON) -m venv build/slither && build/slither/bin/pip install --quiet slither-analyzer==0.11.6; }
	$(BIN)/python -m scripts.check_slither build/slither/bin/slither

bench: setup
	$(BIN)/python -m scripts.bench $(ARGS)

# Records the versions now installed. The local tag goes, so that any build of torch will do.
lock: setup
	$(BIN)/pip list --format freeze --exclude covey --exclude pip | sed 's/+.*//' > constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	grep -q SOLCX_BINARY_PATH .venv/bin/activate || cat scripts/toolchain/activate.sh >> .venv/bin/activate
	touch $@

node_modules/.installed: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	touch $@
