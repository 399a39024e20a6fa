# Each target sets up what it needs in .venv. To use an environment that has it all already,
# name it, as in `make test ENV=~/envs/mine`: nothing is then installed.

PYTHON ?= python3
VENV := .venv
ifeq ($(origin ENV),command line)
BIN := $(ENV)/bin
needs =
else
BIN := $(VENV)/bin
needs = $(VENV)/.project $(addprefix $(VENV)/.group-,$(1))
endif

INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
NATIVE := setup.py $(shell find csrc)
FORMATTED := $(filter %.cpp %.h %.cu %.cuh,$(NATIVE) $(wildcard tests/cuda/shim/* tests/native/*))
# A build with warnings as errors is also an ordinary build.
BUILT = mkdir -p build && touch build/native $(if $(filter 1,$(TEXTMETRICS_WERROR)),build/strict)
# Without a GPU, only `make cuda-report` spends time on nvcc.
export TEXTMETRICS_CUDA ?= $(if $(shell command -v nvidia-smi),,0)

.NOTPARALLEL:
.PRECIOUS: $(VENV)/.group-%
.PHONY: help demo test test-full test-all test-emulated cuda-report sanitize test-arm docs lint format bench-setup clean

help:  ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 15

demo: $(call needs) build/native  ## Score the example file
	$(BIN)/python -m textmetrics score examples/translations.jsonl --keep candidate \
		--metric moverscore:preset=tuned,name=tuned --metric moverscore:preset=fast,name=fast

test: $(call needs,test) build/native  ## The quick tests: pip, a compiler and small models
	$(BIN)/python -m pytest -m "not full" $(PYTEST_ARGS)

test-full: $(call needs,test full scatter spacy seaweedfs) build/native  ## The tests that need Ray, Chromium or big models
	$(BIN)/python -m pytest -m full $(PYTEST_ARGS)

test-all: PROBLEMS = 40000
test-all: test test-full test-emulated cuda-report sanitize test-arm  ## Every test, and a short run of the sanitizers

test-emulated: $(call needs,test) build/native  ## The engine's tests through the CUDA kernels, built for the host
	$(MAKE) --no-print-directory --jobs 2 --output-sync --file tests/cuda/emulated.mk PYTHON=$(BIN)/python

cuda-report: $(call needs)  ## Compile the CUDA kernels, and show their registers and spills
ifeq ($(shell PATH="$(CUDA_HOME)/bin:$$PATH:/usr/local/cuda/bin" command -v nvcc),)
	@echo "There is no nvcc, so the CUDA kernels were not compiled."
else
	TEXTMETRICS_CUDA=1 TEXTMETRICS_WERROR=1 $(BIN)/python setup.py --quiet build_cuda -b build/cuda -t build/cuda
	cd build/cuda/textmetrics && $(abspath $(BIN))/python -c 'import _cuda'
	$(BIN)/python -m tests.cuda.resources build/cuda/cuda/resources.log
endif

PROBLEMS = 1000000
KERNELS = $(MAKE) --no-print-directory --jobs 2 --file tests/native/native.mk
sanitize:  ## Degenerate and random input for all kernels under ASan and UBSan, and a tenth under TSan
	$(KERNELS) SANITIZERS=address,undefined,float-cast-overflow PROBLEMS=$(PROBLEMS)
	$(KERNELS) SANITIZERS=thread PROBLEMS=$$(($(PROBLEMS) / 10))

ARM = $(KERNELS) CXX=aarch64-linux-gnu-g++ PROBLEMS=4000
QEMU = qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu
test-arm:  ## The same checks on the NEON kernels under QEMU, with and without dot products
	$(ARM) EMULATOR="$(QEMU) neoverse-n1"
	$(ARM) EMULATOR="$(QEMU) cortex-a72" run-fuzz

# With --quiet, MkDocs counts no warnings, so --strict would let broken links pass.
docs: $(call needs,docs)  ## Build the manual into build/site
	$(BIN)/mkdocs build --strict

lint: export TEXTMETRICS_WERROR := 1
lint: $(call needs,lint) build/strict  ## ruff, mypy, clang-format, and C++ warnings as errors
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(FORMATTED)

format: $(call needs,lint)  ## Format Python and C++
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(FORMATTED)

bench-setup: $(call needs,bench) build/native  ## Install the peers that the benchmarks compare with

clean:  ## Remove the environment and everything built
	rm -rf $(VENV) build dist *.egg-info textmetrics/_*.so

build/native build/strict: $(NATIVE)
	$(BIN)/python setup.py --quiet build_ext --inplace --force
	@$(BUILT)

build/nvcc: | $(VENV)/.tools
	$(INSTALL) --target $@ --group nvcc

$(VENV)/.tools:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed; name it, as in make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=25.1"
	@touch $@

$(VENV)/.project: pyproject.toml constraints.txt $(VENV)/.tools
	@echo "Installing the dependencies and compiling the extension; this takes a few minutes."
	$(INSTALL) --group build
	$(INSTALL) --no-build-isolation --editable .
	@$(BUILT)
	@touch $@

# It compiles against the PyTorch that is installed.
$(VENV)/.group-scatter: $(VENV)/.project
	FORCE_ONLY_CPU=1 $(INSTALL) --no-build-isolation torch-scatter
	@touch $@

# PyPI does not have spaCy's models.
$(VENV)/.group-spacy: $(VENV)/.group-full
	micromamba create -qy -p $(abspath build/spacy) -c conda-forge --no-deps python=3.11 spacy-model-en_core_web_sm
	cp -R $$(find build/spacy -maxdepth 4 -name 'en_core_web_sm*' -path '*site-packages*' -prune) \
		$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
	@touch $@

# The S3 server that the tests start on loopback.
$(VENV)/.group-seaweedfs: $(VENV)/.tools
	micromamba create -qy -p $(abspath build/seaweedfs) -c conda-forge seaweedfs=4.18
	ln -sf $(abspath build/seaweedfs/bin/weed) $(BIN)/weed
	@touch $@

$(VENV)/.group-%: $(VENV)/.project
	$(INSTALL) --group $*
	@touch $@
