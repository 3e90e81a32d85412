# Each target installs what it needs into $(VENV), and again only when pyproject.toml changes.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 2
BIN := $(VENV)/bin

# The tests pin figures of trained networks, which may move from one release of torch to the next.
TORCH := torch==2.13.0
needs-run := -e .
needs-test := -e '.[test,neural,joblib,submitit]' $(TORCH)
needs-lint := -e '.[lint,neural]' $(TORCH)
needs-benchmark := -e '.[benchmark,neural]' $(TORCH)
needs-everything := -e '.[test,lint,neural,joblib,submitit,ray,optuna]' $(TORCH)

.PHONY: run test lint benchmark everything

run: $(VENV)/installed-run
	$(BIN)/synthspec run specs/shop.yaml

# make test ARGS='tests/mining -x'
test: $(VENV)/installed-test
	$(BIN)/python -m pytest -n $(WORKERS) --dist worksteal $(ARGS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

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
