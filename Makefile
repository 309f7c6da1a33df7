PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/.ready

RECIPES := small_blocks centered_bias city_names

.PHONY: demo test lint format schema $(RECIPES)

demo: $(READY)  ## Train the demo net
	$(BIN)/python -m pycaffe_lite demo

$(RECIPES): $(READY)  ## Run a recipe of models/
	$(BIN)/python models/$@/run.py

# The tests share the cores, so idle threads must not spin.
test: export OMP_WAIT_POLICY := passive
test: $(READY)  ## Run all tests
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: $(READY)  ## Check style and types
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

format: $(READY)  ## Fix what ruff can fix
	$(BIN)/python -m ruff format .
	$(BIN)/python -m ruff check --fix .

schema: $(READY)  ## Compile proto/caffe.proto after a change
	$(BIN)/python -m grpc_tools.protoc -Iproto --descriptor_set_out=pycaffe_lite/formats/caffe.desc caffe.proto

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	$(PYTHON) -c "open('$@', 'w').close()"
