# Each target sets up what it needs in .venv. Only the Python of .python-version is assumed.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

# Packages are compiled as they are first imported, which is quicker than compiling them all.
PIP_INSTALL := pip install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE
# Tests run in several processes, and threads that spin would starve each other.
PYTEST := EDGECALL_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-weights test-install test-arm test-browser test-app test-npu test-tune lint

demo: $(VENV)/has-export
	$(BIN)/edgecall demo
	@echo "For the commands above (edgecall, hf) in this shell, first run: . $(BIN)/activate"

# ARGS goes to pytest, as in: make test ARGS="-k cache"
test: $(VENV)/has-dev
	$(PYTEST) -m "not weights and not browser and not install" $(ARGS)

# Needs the checkpoints in EDGECALL_TEST_MODELS.
test-weights: $(VENV)/has-dev
	$(PYTEST) -m weights -raP $(ARGS)

# Installs the wheel and a git URL into clean environments, with pip.
test-install: $(VENV)/has-dev
	$(PYTEST) -n 0 tests/test_install.py $(ARGS)

# Emulates five CPUs; needs x86-64 Debian 12 and micromamba. Each is started once, so one process runs all the tests.
test-arm: $(VENV)/has-dev
	EDGECALL_EMULATE=1 $(PYTEST) -n 0 -raP tests/arm $(ARGS)

# Needs chromium on PATH.
test-browser: $(VENV)/has-dev
	$(PYTEST) -m browser $(ARGS)

# The phone app: in Chromium, under emulation (as test-arm), and started as on Android with the Flet that the APK pins.
test-app: $(VENV)/has-dev $(VENV)/apk-flet
	EDGECALL_APP=1 $(PYTEST) tests/app/test_screens.py tests/app/test_aarch64.py $(ARGS)
	PYTHONPATH=$(VENV)/apk-flet $(PYTEST) -n 0 tests/app/test_embedded.py

$(VENV)/apk-flet: android_demo/pyproject.toml | $(BIN)/pip
	$(BIN)/$(PIP_INSTALL) --no-deps --upgrade --target $@ $$(grep -o 'flet==[0-9.]*' $<)
	touch $@

# Tiny models on Qualcomm's emulated NPUs; needs x86-64 Linux. EDGECALL_SLOW=1 adds the real weights.
test-npu: $(VENV)/has-dev $(VENV)/has-npu
	EDGECALL_NPU=1 $(PYTEST) -n 0 -raP tests/npu $(ARGS)

# Fine-tunes tiny models; needs micromamba. conda-forge's torch for CPUs is a tenth the size of PyPI's CUDA build.
test-tune: $(VENV)/has-torch
	EDGECALL_THREADS=1 OMP_NUM_THREADS=1 $(VENV)/torch/bin/python -m pytest -q tests/tune/test_training.py tests/tune/test_state.py tests/bench/test_verify.py \
		'tests/manual/test_examples.py::test_the_examples_run[docs/tuning.md]' $(ARGS)

$(VENV)/has-torch: pyproject.toml
	test -x $(VENV)/torch/bin/pip || micromamba create -qy --no-pyc -p "$(abspath $(VENV))/torch" -c conda-forge python=$(shell cat .python-version) pip pytorch-cpu
	$(VENV)/torch/bin/$(PIP_INSTALL) --root-user-action=ignore --editable ".[tune]" hypothesis pytest
	touch $@

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Installs the extra of that name.
$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/$(PIP_INSTALL) --editable ".[$*]"
	touch $@
