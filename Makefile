PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
OLDEST ?= build/oldest
READY := .venv/.ready

RECIPES := small_blocks small_ssd centered_bias city_names

.PHONY: demo test test-oldest lint format schema $(RECIPES)

demo: $(READY)  ## Train the demo net
	$(BIN)/python -m pycaffe_lite demo

$(RECIPES): $(READY)  ## Run a recipe of models/
	$(BIN)/python models/$@/run.py

# The tests share the cores, so idle threads must not spin. They start many processes, each of which
# would compile the package under PYTHONDONTWRITEBYTECODE.
test test-oldest: export OMP_WAIT_POLICY := passive
test: $(READY)  ## Run all tests
	$(BIN)/python -m compileall -q pycaffe_lite
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

# The floors are those of Python 3.11. On Linux the oldest torch is a CUDA build of 5 GB.
test-oldest:  ## Run all tests on the lowest versions that pyproject.toml allows
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/$(SCRIPTS)/python -m pip install --quiet uv
	$(OLDEST)/$(SCRIPTS)/python -m uv pip install --quiet --upgrade --resolution lowest-direct \
		-e . --all-extras -r pyproject.toml -r requirements-test.txt
	$(OLDEST)/$(SCRIPTS)/python -m pytest -p tests.old_torch --numprocesses auto --maxprocesses 4

lint: $(READY)  ## Check style, types and imports
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)  ## Fix what ruff can fix
	$(BIN)/python -m ruff format .
	$(BIN)/python -m ruff check --fix .

schema: $(READY)  ## Compile proto/caffe.proto and its type stubs, after a change
	$(BIN)/python -m grpc_tools.protoc -Iproto --descriptor_set_out=pycaffe_lite/formats/caffe.desc \
		--pyi_out=pycaffe_lite/formats caffe.proto

$(READY): pyproject.toml requirements-dev.txt requirements-test.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	$(PYTHON) -c "open('$@', 'w').close()"
