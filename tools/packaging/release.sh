# shellcheck shell=bash
# Builds what users install, for ./dev.

readonly RELEASED_TORCHES=(2.11.0 2.14.1 2.16.0)
readonly RELEASED_PYTHONS=(3.11 3.12 3.13 3.14)

# pack_wheel STAGED FOLDER
pack_wheel() (
  folder=$(realpath -m "$2")
  cd "$root"
  FAUX_STAGED=$1 hatchling build --target wheel --directory "$folder" >&2
)

# release SCRATCH FOLDER [--python=VERSION]... [--torch=VERSION]...
release() {
  local scratch=$1 folder=$2 pythons=() torches=() word python torch name
  for word in "${@:3}"; do
    case $word in
      --python=?*) pythons+=("${word#*=}") ;;
      --torch=?*) torches+=("${word#*=}") ;;
      *) echo "dev: release takes --python=VERSION and --torch=VERSION, not $word" >&2 && return 2 ;;
    esac
  done
  ((${#pythons[@]})) || pythons=("${RELEASED_PYTHONS[@]}")
  ((${#torches[@]})) || torches=("${RELEASED_TORCHES[@]}")
  mkdir -p "$folder"
  for torch in "${torches[@]}"; do
    export FAUX_TORCH=torch==$torch
    for python in "${pythons[@]}"; do
      environment python "python=$python"
      FAUX_PYTHON_HEADERS=$prefix/include/python$python "$root/dev" stage "$scratch/$python"
    done
    name=faux-$(cd "$root" && hatchling version)-libtorch-$torch-linux-x86_64
    FAUX_PYTHON_HEADERS=$prefix/include/python$python "$root/dev" install "$scratch/$name" --anywhere
    tar --create --gzip --owner=0 --group=0 --file "$folder/$name.tar.gz" --directory "$scratch" "$name"
  done
  for python in "${pythons[@]}"; do pack_wheel "$scratch/$python" "$scratch/wheels"; done
  auditwheel repair --plat manylinux_2_28_x86_64 --only-plat --exclude 'libtorch*' --exclude libc10.so \
    --wheel-dir "$folder" "$scratch"/wheels/*.whl >&2
  twine check --strict "$folder"/*.whl >&2
}
