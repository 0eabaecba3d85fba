# Each target sets up what it needs. Python 3.11 or later and Rust must be installed.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
TORCH_VENV := .venv-torch
DEVELOP := VIRTUAL_ENV="$(CURDIR)/$(VENV)" $(BIN)/maturin develop --release --locked
# The folders are listed too, so that removing a file causes a rebuild.
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find rust)

# maturin refuses to choose between a conda environment and ours.
unexport CONDA_PREFIX

.PHONY: demo docs test sklearn spark torch torch-lint lint bench wheel crate install-check free-threaded
.NOTPARALLEL:

demo: $(VENV)/.built $(VENV)/.extra-cli
	$(BIN)/truerate demo --html truerate-demo.html

# Cargo goes first, since it also builds the example that a Python test runs.
test: $(VENV)/.built $(VENV)/.extra-cli $(VENV)/.extra-test
	cargo test --locked -p truerate
	TRUERATE_SIMD=baseline cargo test --locked -p truerate
	TRUERATE_SIMD=avx2 cargo test --locked -p truerate
	$(BIN)/python -m pytest --numprocesses auto

# Warnings are errors, and each run starts afresh so that it finds them all.
docs: $(VENV)/.built $(VENV)/.extra-docs
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning docs/api build/api
	@echo "The API reference is build/api/index.html"

sklearn: $(VENV)/.built $(VENV)/.extra-test
	PYTHONPATH=tests $(BIN)/python -m programs.sklearn_suite

# This starts a cluster of local processes, for which Java 17 or later must be installed.
spark: $(VENV)/.built $(VENV)/.extra-test $(VENV)/.extra-spark $(VENV)/.dask
	$(BIN)/python -m pytest tests/spark

$(VENV)/.dask: $(VENV)/.created
	$(BIN)/python -m pip install --quiet "dask[dataframe]"
	@touch $@

torch: $(VENV)/.built $(TORCH_VENV)/.ready
	$(TORCH_VENV)/bin/python -m pytest tests/pytorch

# `lint` has no PyTorch. This checks against its types, which take mypy a while to read.
torch-lint: $(TORCH_VENV)/.ready
	$(BIN)/mypy --strict --python-executable $(TORCH_VENV)/bin/python python/truerate/torch

# PyTorch is large, so it has an environment of its own. That borrows this checkout, the packages of
# $(VENV) if its Python is the same, and those of TORCH_PYTHON: an interpreter that has PyTorch.
$(TORCH_VENV)/.ready: $(VENV)/.extra-test $(VENV)/.extra-lint examples/pctr_model/requirements.txt
	$(or $(TORCH_PYTHON),$(BIN)/python) -m venv --clear $(if $(TORCH_PYTHON),--system-site-packages) $(TORCH_VENV)
	cd $(TORCH_VENV) && for site in lib/python*/site-packages; do \
		printf '%s\n' "$(CURDIR)/python" "$(CURDIR)/$(VENV)/$$site" > "$$site/truerate.pth"; done
	$(TORCH_VENV)/bin/python -m pip install --quiet "torch>=2.13" hypothesis polars pyarrow pytest \
		-r examples/pctr_model/requirements.txt
	@touch $@

# mypy reads the types of the frame libraries, which come with the test extra.
lint: $(VENV)/.built $(VENV)/.extra-cli $(VENV)/.extra-test $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict python
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml truerate._native
	cargo fmt --all --check
	PYO3_PYTHON="$(CURDIR)/$(BIN)/python" cargo clippy --locked --workspace --all-targets -- -D warnings

bench: $(VENV)/.built $(VENV)/.extra-cli $(VENV)/.extra-bench
	$(BIN)/python -m pytest benches $(ARGS)

# Zig links against an old glibc, so that a wheel built on any Linux installs on the others.
ifeq ($(shell uname -s),Linux)
PORTABLE := --zig --compatibility manylinux2014
endif

wheel: $(VENV)/.packaging
	rm -rf dist
	$(BIN)/maturin sdist --out dist
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/maturin build --release --locked --strip --out dist $(PORTABLE)
	$(BIN)/twine check --strict dist/*

crate:
	cargo package --locked --allow-dirty -p truerate

install-check: wheel
	PYTHONPATH=tests $(BIN)/python -m programs.install_check $(ARGS)

free-threaded: $(VENV)/.created
	@test -n "$(FREE_PYTHON)" || { echo "Name the interpreter: make $@ FREE_PYTHON=python3.14t" >&2; exit 1; }
	rm -rf target/free-threaded-sdist
	$(BIN)/maturin sdist --out target/free-threaded-sdist
	PYTHONPATH=tests $(BIN)/python -m programs.free_threaded "$(FREE_PYTHON)" target/free-threaded-sdist/*.tar.gz $(ARGS)

$(VENV)/.packaging: $(VENV)/.created
	$(BIN)/python -m pip install --quiet twine "ziglang; sys_platform == 'linux'"
	@touch $@

$(VENV)/.created:
	@command -v cargo >/dev/null || { echo "Rust is needed: see https://rustup.rs" >&2; exit 1; }
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "maturin>=1.9,<2"
	@touch $@

$(VENV)/.built: $(VENV)/.created $(SOURCES)
	$(DEVELOP)
	@touch $@

$(VENV)/.extra-%: $(VENV)/.created pyproject.toml
	$(DEVELOP) --extras $*
	@touch $@
