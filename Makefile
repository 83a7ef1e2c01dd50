PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
PROFILE ?= quick
CPU_TORCH ?= https://download.pytorch.org/whl/cpu
PY := .venv/bin/python
# The conda environment's Python, for what needs PyTorch3D.
CONDA_PY ?= .conda/bin/python
ifdef DATA
export RGBTDOG_DATA := $(abspath $(DATA))
endif

.PHONY: reproduce test lint lab book bench studies

reproduce: .venv/installed
	$(PY) -m rgbtdog_lib reproduce --profile $(PROFILE)

# Two files at a time, on a thread each, take less time than one on two threads.
test: .venv/dev
	OMP_NUM_THREADS=1 $(PY) -m pytest -q -n 2 --dist loadfile

lint: .venv/dev
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy
	.venv/bin/lint-imports

# The student works on a copy, so that the tracked notebooks stay as they are.
lab: .venv/installed
	test -d my-lessons || $(PY) -m rgbtdog_lib tutorial my-lessons
	$(PY) -m jupyterlab my-lessons

book: .venv/installed
	$(PY) -m pip install -q -e ".[book]"
	$(PY) tools/build_book.py

bench: .venv/installed
	$(PY) -m pip install -q smplx
	for name in posing retargeting interfaces video scaling training paper_profile; do $(PY) benchmarks/$$name.py || exit 1; done
	$(CONDA_PY) -m pip install -q moderngl
	for name in rendering gradients fitting; do $(CONDA_PY) benchmarks/$$name.py || exit 1; done
	$(PY) tools/build_docs.py

studies: .venv/installed
	$(PY) tools/studies.py "$$RGBTDOG_DATA"
	$(PY) tools/build_docs.py

# With no GPU, the CPU build of torch saves 4 GB, if its index can be reached. pip may mix it with
# a torchvision from another index that it is set up for; such a pair does not import, and makes way for the usual one.
# imgaug brings two OpenCVs, which share their files: the one that needs no libGL goes on top.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	command -v nvidia-smi >/dev/null || $(PY) -m pip install -q --retries 0 --index-url $(CPU_TORCH) torch torchvision 2>/dev/null || true
	$(PY) -c "import torchvision" 2>/dev/null || $(PY) -m pip uninstall -qq -y torch torchvision
	$(PY) -m pip install -q -e .
	$(PY) -m pip install -q --force-reinstall --no-deps $$($(PY) -m pip freeze | grep opencv-python-headless)
	touch $@

.venv/dev: .venv/installed
	$(PY) -m pip install -q -e ".[dev]"
	touch $@
