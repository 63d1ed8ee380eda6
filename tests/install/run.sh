#!/usr/bin/env bash
# Installs Faux outside the checkout, and runs a job there.
# usage: tests/install/run.sh released|wheel|sdist|git|uv|cmake|bazel...
# `released` takes a wheel from the folder FAUX_WHEELS, and builds nothing.
# `sdist`, `git`, `uv` and `bazel` build everything again. The last three take the last commit.
# If BAZEL names a Bazel 8 or 9, `bazel` uses it, with Faux as a module.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# A new environment from PYTHON, with torch, NumPy and pytest alone.
with_torch() {
  [[ -d venv ]] && return
  "$@" -m venv venv
  venv/bin/pip install --quiet "${FAUX_TORCH:-torch==2.11.0}" numpy pytest
}

run_job() {
  cp "$root/tests/install/job.py" "$root/examples/train.py" .
  venv/bin/python job.py
  venv/bin/pip uninstall --quiet --yes fauxtensor
}

test_released() {
  with_torch "${PYTHON:-python3}"
  venv/bin/pip install --quiet "$FAUX_WHEELS"/*"$(venv/bin/python -c 'import sys; print("cp%d%d" % sys.version_info[:2])')"-manylinux*.whl
  run_job
}

test_wheel() {
  "$root/dev" wheel dist
  with_torch "$root/dev" with python
  venv/bin/pip install --quiet dist/*.whl
  run_job
}

test_sdist() {
  with_torch "$root/dev" with python
  venv/bin/pip install --quiet --upgrade pip build
  venv/bin/python -m build --sdist --outdir sources "$root"
  venv/bin/pip install --quiet --use-feature=venv-isolation sources/*.tar.gz
  run_job
}

test_git() {
  rm -rf venv
  with_torch "${PYTHON:-python3}"
  venv/bin/pip install --quiet "git+file://$root"
  run_job
}

test_uv() {
  with_torch "${PYTHON:-python3}"
  venv/bin/pip install --quiet uv
  VIRTUAL_ENV=$scratch/venv PATH=$scratch/venv/bin:$PATH uv pip install --quiet "git+file://$root"
  run_job
}

test_cmake() {
  local torch
  torch=$("$root/dev" with printenv FAUX_LIBTORCH)
  "$root/dev" install staged
  mv staged prefix
  cp -r "$root/examples/cmake" project
  cmake -S project -B build -DCMAKE_PREFIX_PATH="$scratch/prefix;$torch" -DCMAKE_DISABLE_FIND_PACKAGE_CUDA=ON
  cmake --build build
  build/shapes
  prefix/bin/faux ops addmm | grep rule
}

test_bazel() {
  local bazel=(third_party/faux/dev with "${BAZEL:-bazel}") flags=()
  [[ -n ${BAZEL:-} ]] || flags=(--config=offline)
  cp -r "$root/examples/workspace" .
  git clone --quiet "$root" workspace/third_party/faux
  (
    cd workspace
    trap '"${bazel[@]}" clean "${flags[@]}" --expunge' EXIT
    "${bazel[@]}" test "${flags[@]}" --test_output=all //...
  )
}

for way in "${@:?name one of: released wheel sdist git uv cmake bazel}"; do
  "test_$way"
  echo "$way: passed"
done
