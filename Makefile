PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/.ready

.PHONY: demo test lint format schema

demo: $(READY)  ## Train the demo net
	$(BIN)/python -m pycaffe_lite demo

test: $(READY)  ## Run all tests
	$(BIN)/python -m pytest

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
