BIN := .venv/bin
PYTHON ?= python3

.PHONY: demo test test-all test-extra test-pairs setup setup-all gpu-check gpu-wheels

demo: setup
	$(BIN)/loaderbench compare --repeats 3

# The meters are checked against planted values, so those tests run with nothing beside them.
test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --quiet .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not alone and not extra and not pairs"
	$(BIN)/pytest -q -m alone

test-all: test test-extra test-pairs

test-extra: setup-all
	$(BIN)/pytest -q -n 2 --dist loadfile -m extra

test-pairs: setup-all
	$(BIN)/pytest -q -n auto -m pairs

setup:
	@PYTHON=$(PYTHON) bash scripts/setup.sh

setup-all: setup
	@bash scripts/setup-all.sh

gpu-check:
	@PYTHON=$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) bash scripts/gpu-check.sh

# What a PyTorch machine without a network most often lacks, for gpu-check to install there.
GPU_PYTHON_VERSION ?= 3.12
gpu-wheels:
	$(PYTHON) -m pip download --dest wheels --no-deps --only-binary=:all: \
		--python-version $(GPU_PYTHON_VERSION) \
		--platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
		msgspec platformdirs simplejpeg pooch pycocotools webdataset braceexpand torchdata
