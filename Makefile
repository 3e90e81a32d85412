# Each target installs what it needs into $(VENV), and again only when pyproject.toml changes.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 2
BIN := $(VENV)/bin

# The tests pin figures of trained networks, which may move from one release of torch to the next.
TORCH := torch==2.13.0
needs-run := -e .
needs-test := -e '.[test,dp,neural,joblib,submitit]' $(TORCH)
needs-lint := -e '.[lint,neural]' $(TORCH)
needs-benchmark := -e '.[benchmark,dp,neural]' $(TORCH)
needs-everything := -e '.[test,lint,dp,neural,joblib,submitit,ray,optuna]' $(TORCH)
needs-floors := uv

.PHONY: run test lint floors benchmark everything

run: $(VENV)/installed-run
	$(BIN)/synthspec run specs/shop.yaml

# make test ARGS='tests/mining -x'
test: $(VENV)/installed-test
	$(BIN)/python -m pytest -n $(WORKERS) --dist worksteal $(ARGS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A few tests that between them use every dependency, each at the oldest version that pyproject.toml allows.
SMOKE := tests/test_shipped_specs.py tests/core/test_kernel_cache.py tests/solve/lp/test_highs.py \
	tests/output/test_folder.py tests/source/test_personal.py::test_ordinary_columns_stay_beside_personal_ones

floors: $(VENV)/installed-floors
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-floors
	$(BIN)/uv pip install --quiet --python .venv-floors --resolution lowest-direct \
		--only-binary :all: --no-binary antlr4-python3-runtime --no-binary synthspec -r pyproject.toml -e . 'pytest>=8'
	.venv-floors/bin/python -m pytest $(SMOKE)

# make benchmark DATA=~/datasets ARGS='exact --only chess'
benchmark: $(VENV)/installed-benchmark
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ARGS)

# With the Ray and Optuna extras as well, whose tests are otherwise skipped.
everything: $(VENV)/installed-everything
	@touch $(addprefix $(VENV)/installed-,run test lint benchmark)

$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(needs-$*)
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
