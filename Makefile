PYTHON ?= python3
PROFILE ?= quick
PY := .venv/bin/python
# The conda environment's Python, for what needs PyTorch3D.
CONDA_PY ?= .conda/bin/python
ifdef DATA
export RGBTDOG_DATA := $(abspath $(DATA))
endif

.PHONY: reproduce test lint lab book bench studies

reproduce: .venv/installed
	$(PY) -m rgbtdog_lib reproduce --profile $(PROFILE)

test: .venv/installed
	$(PY) -m pytest -q

lint: .venv/installed
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy
	.venv/bin/lint-imports

lab: .venv/installed
	$(PY) -m jupyterlab notebooks

book: .venv/installed
	$(PY) -m pip install -q -e ".[book]"
	$(PY) tools/build_book.py

bench: .venv/installed
	$(PY) -m pip install -q smplx
	for name in posing retargeting interfaces scaling training paper_profile; do $(PY) benchmarks/$$name.py || exit 1; done
	$(CONDA_PY) -m pip install -q moderngl
	for name in rendering gradients fitting; do $(CONDA_PY) benchmarks/$$name.py || exit 1; done
	$(PY) tools/build_docs.py

studies: .venv/installed
	$(PY) tools/studies.py "$$RGBTDOG_DATA"
	$(PY) tools/build_docs.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PY) -m pip install -q -e ".[dev]"
	touch $@
