#!/usr/bin/env bash
# Builds, tests and benchmarks the CUDA back end on a machine with a GPU. It installs and downloads
# nothing; docs/reference/cuda.md lists what it needs. PYTHON names the interpreter.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=${PYTHON:-python3}
export HF_HUB_OFFLINE=1 PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}

has() { "$python" -c "import $1" 2>/dev/null; }
step() { printf '\n== %s (%d s)\n' "$1" "$SECONDS"; }

has 'pybind11, pytest, setuptools' || { echo "$python needs pybind11, pytest and setuptools"; exit 2; }
"$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' ||
  { echo "The PyTorch of $python sees no GPU"; exit 2; }

step Building
TEXTMETRICS_CUDA=1 "$python" setup.py --quiet build_ext --inplace --force --build-temp build/gpu
"$python" -m tests.cuda.resources build/gpu/cuda/resources.log
"$python" -m textmetrics info

step Testing
leave_out=()
has 'hypothesis, ot' || {
  echo "POT or Hypothesis is not installed, so test_emd.py and test_sinkhorn.py are left out"
  leave_out=(--ignore=tests/transport/test_{emd,sinkhorn}.py)
}
# The figures are of use even if a test fails, and each comparison checks its own results.
status=0
"$python" -m pytest -p tests.cuda.plugin --device=cuda -q -rs -m "not full" "${leave_out[@]}" || status=1

step Benchmarking
"$python" -m benchmarks.gpu "$@" || status=1
step "$( ((status)) && echo Failed || echo Done)"
exit $status
