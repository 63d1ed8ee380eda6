# shellcheck shell=bash
# Creates the conda environments that ./dev builds and lints with.

readonly BUILD_PACKAGES=(
  bazel=7.7.1 gxx_linux-64=12 sysroot_linux-64=2.28 lld=22 python=3.12 pip
  libabseil=20260107 gtest=1.17 gmock=1.17 benchmark=1.9 nlohmann_json=3.12 zlib cli11=2.7
)
readonly PYTHON_PACKAGES=(numpy expecttest pytest)
readonly LINT_PACKAGES=(
  clang=22 clang-tools=22 clang-format=22 buildifier=8.5 ruff=0.16 mypy=1.20 python=3.12
  actionlint=1.7
)
# For the tests and benchmarks of whole models. Their torch is the toolchain's.
MODELS_ON_TORCH=(pytest-xdist==3.9.0)
# These work only beside the default torch, and would break transformers beside another.
[[ ${FAUX_TORCH:-torch==2.11.0} != torch==2.11.0 ]] ||
  MODELS_ON_TORCH=(torchvision==0.26.0 timm==1.0.29 "${MODELS_ON_TORCH[@]}")
readonly MODEL_PACKAGES=(transformers==5.17.0 pillow cloudpickle execnet)
readonly PACKAGING_PACKAGES=(patchelf=0.19 python=3.12 hatchling=1 auditwheel=6 twine=6)
readonly CACHE=${FAUX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/faux}

find_conda() {
  local program
  for program in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    command -v "$program" && return
  done
  cat >&2 <<'EOF'
dev: Faux takes its compiler, Bazel and libraries from conda-forge, and found
no micromamba, mamba or conda on PATH. Install one of them and run this again:
https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
EOF
  return 1
}

# environment NAME CONDA_PACKAGE... [-- PIP_REQUIREMENT...]
# Sets $prefix. The folder is named after its contents, so a changed list gets
# a new one, and an interrupted set-up starts over.
environment() {
  local name=$1 packages=() conda
  shift
  prefix=$CACHE/$name-$(printf '%s\n' "$@" | sha256sum | cut -c1-8)
  [[ -e $prefix/.complete ]] && return
  conda=$(find_conda)
  while (($#)) && [[ $1 != -- ]]; do packages+=("$1") && shift; done
  mkdir -p "$CACHE"
  (
    flock 9
    [[ -e $prefix/.complete ]] && exit
    echo "dev: setting up $prefix (once; a few minutes)"
    rm -rf "$prefix"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels \
      --channel conda-forge "${packages[@]}" ||
      { echo "dev: conda-forge could not supply ${packages[*]}" && exit 1; }
    if (($# > 1)); then
      "$prefix/bin/python" -m pip install --quiet --root-user-action=ignore "${@:2}"
    fi
    touch "$prefix/.complete"
  ) 9>"$prefix.lock" >&2
}

# Sets the variables by hand, since `micromamba run bazel` never returns.
use_toolchain() {
  local torch=${FAUX_TORCH:-torch==2.11.0} python=
  if [[ -d $torch ]]; then
    environment toolchain "${BUILD_PACKAGES[@]}" -- "${PYTHON_PACKAGES[@]}"
    FAUX_LIBTORCH=$(realpath "$torch")
    if [[ -e $FAUX_LIBTORCH/__init__.py ]]; then
      export PYTHONPATH=${FAUX_LIBTORCH%/*}${PYTHONPATH:+:$PYTHONPATH}
    fi
  elif [[ $torch == pytorch* ]]; then
    # Apart from the toolchain, since it needs another Abseil than Bazel does.
    environment torch "$torch" pip -- "${PYTHON_PACKAGES[@]}"
    FAUX_LIBTORCH=$prefix python=$prefix
    environment toolchain "${BUILD_PACKAGES[@]}" -- "${PYTHON_PACKAGES[@]}"
  else
    environment toolchain "${BUILD_PACKAGES[@]}" -- "${PYTHON_PACKAGES[@]}" "$torch"
    FAUX_LIBTORCH=$prefix/lib/python3.12/site-packages/torch
  fi
  export FAUX_LIBTORCH FAUX_PREFIX=$prefix PYTHONNOUSERSITE=1
  python=${python:-$prefix}
  export FAUX_PYTHON=$python/bin/python
  export FAUX_PYTHON_HEADERS=${FAUX_PYTHON_HEADERS:-$(echo "$python"/include/python3.*)}
  export PATH=$prefix/bin:$PATH JAVA_HOME=$prefix/lib/jvm
  export CC=$prefix/bin/x86_64-conda-linux-gnu-gcc
}

# In a folder of their own, since only tests that ask for them are to see them.
use_models() {
  local wanted=("$("$FAUX_PYTHON" --version | cut -d. -f-2)" "${MODELS_ON_TORCH[@]}" "${MODEL_PACKAGES[@]}")
  FAUX_MODELS=$CACHE/models-$(echo "${wanted[@]}" | sha256sum | cut -c1-8)
  export FAUX_MODELS
  [[ -e $FAUX_MODELS/.complete ]] && return
  (
    flock 9
    [[ -e $FAUX_MODELS/.complete ]] && exit
    echo "dev: setting up $FAUX_MODELS (once; under a minute)"
    rm -rf "$FAUX_MODELS"
    local pip=("$FAUX_PYTHON" -m pip install --quiet --root-user-action=ignore)
    "${pip[@]}" --target "$FAUX_MODELS" --no-deps "${MODELS_ON_TORCH[@]}"
    "${pip[@]}" --target "$FAUX_MODELS" --no-warn-conflicts "${MODEL_PACKAGES[@]}"
    touch "$FAUX_MODELS/.complete"
  ) 9>"$FAUX_MODELS.lock" >&2
}

use_packaging_tools() {
  environment oldest-cxx libstdcxx-ng=7.5
  export FAUX_OLDEST_CXX=$prefix/lib/libstdc++.so.6
  environment packaging "${PACKAGING_PACKAGES[@]}"
  export PATH=$prefix/bin:$PATH
}

use_linters() {
  environment linters "${LINT_PACKAGES[@]}"
  export FAUX_LINTERS=$prefix/bin
}
