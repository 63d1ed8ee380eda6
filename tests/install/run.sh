#!/usr/bin/env bash
# Installs Faux outside the checkout, and runs a job there.
# usage: tests/install/run.sh wheel|git|cmake|bazel...
# `git` and `bazel` take the last commit, and build all of it again.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# A new environment from PYTHON, with torch and NumPy alone.
with_torch() {
  [[ -d venv ]] && return
  "$@" -m venv venv
  venv/bin/pip install --quiet "${FAUX_TORCH:-torch==2.11.0}" numpy
}

run_job() {
  cp "$root/tests/install/job.py" .
  venv/bin/python job.py
  venv/bin/pip uninstall --quiet --yes fauxtensor
}

test_wheel() {
  "$root/dev" wheel dist
  with_torch "$root/dev" with python
  venv/bin/pip install --quiet dist/*.whl
  run_job
}

test_git() {
  rm -rf venv
  with_torch "${PYTHON:-python3}"
  venv/bin/pip install --quiet "git+file://$root"
  run_job
}

test_cmake() {
  local torch
  torch=$("$root/dev" with printenv FAUX_LIBTORCH)
  "$root/dev" install staged
  mv staged prefix
  cp -r "$root/examples/cmake" project
  cmake -S project -B build -DCMAKE_PREFIX_PATH="$scratch/prefix;$torch" \
    -DTORCH_CUDA_ARCH_LIST=9.0
  cmake --build build
  build/shapes
  prefix/bin/faux ops addmm | grep rule
}

test_bazel() {
  git clone --quiet "$root" faux
  (
    cd faux/examples/workspace
    trap '../../dev with bazel clean --expunge' EXIT
    ../../dev with bazel test --test_output=all //:audit_test
  )
}

for way in "${@:?name one of: wheel git cmake bazel}"; do
  "test_$way"
  echo "$way: passed"
done
