# Each target sets up what it needs in .venv. Only the Python of .python-version is assumed.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

# Packages are compiled as they are first imported, which is quicker than compiling them all.
unexport PYTHONDONTWRITEBYTECODE
# Tests run in several processes, and threads that spin would starve each other.
PYTEST := EDGECALL_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-weights test-arm test-browser test-app lint

demo: $(VENV)/has-export
	$(BIN)/edgecall demo

# ARGS goes to pytest, as in: make test ARGS="-k cache"
test: $(VENV)/has-dev
	$(PYTEST) -m "not weights and not browser" $(ARGS)

# Needs the checkpoints in EDGECALL_TEST_MODELS.
test-weights: $(VENV)/has-dev
	$(PYTEST) -m weights -raP $(ARGS)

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
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --no-deps --upgrade --target $@ $$(grep -o 'flet==[0-9.]*' $<)
	touch $@

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Installs the extra of that name.
$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable ".[$*]"
	touch $@
