# Shared by the scripts, which source it.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$(realpath -m "${PLAIT_BUILD_DIR:-$root/build}")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/plait-tools

# ccache then sees relative paths, so that checkouts in different folders share results.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

die() {
  printf '%s: %s\n' "$(basename "$0")" "$*" >&2
  exit 1
}

# Prints the comment at the top of the calling script if the argument asks for help.
help_if_asked() {
  if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    sed -n '2,/^$/s/^# \?//p' "$0"
    exit 0
  fi
}

# Configures the build folder, passing the arguments on to CMake.
configure() {
  local defaults=()
  if [[ ! -e $build/CMakeCache.txt ]]; then
    if command -v ninja >/dev/null; then defaults+=(-G Ninja); fi
    if command -v ccache >/dev/null; then defaults+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  fi
  if [[ -n ${PLAIT_LLVM_VERSION:-} ]]; then defaults+=("-DPLAIT_LLVM_VERSION=$PLAIT_LLVM_VERSION"); fi
  cmake -S "$root" -B "$build" --log-level=WARNING "${defaults[@]}" "$@"
}

build_target() {
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@"
}

# Sets `venv` to a cached Python environment that holds the given packages.
use_venv() {
  venv=$cache/venv-$( (python3 --version && echo "$@") | sha256sum | cut -c1-12)
  if [[ ! -e $venv/complete ]]; then
    echo "Installing $* from PyPI into $venv" >&2
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet "$@" >&2
    touch "$venv/complete"
  fi
}

# Sets `python_options` to the CMake options that build the Python module, in an environment that can test it.
use_python_module() {
  "$root/tools/setup" python
  local packages
  mapfile -t packages < <(sed 's/ *#.*//' "$root/tests/python/requirements.txt")
  use_venv "${packages[@]}"
  python_options=(-DPLAIT_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$venv/bin/python")
}

# Sets `onnx_option` to the CMake option that names ONNX's schema, for a build that has no Python module.
use_onnx_schema() {
  "$root/tools/setup" python
  use_venv --no-deps "$(grep '^onnx==' "$root/tests/python/requirements.txt")"
  onnx_option=-DPLAIT_ONNX_SCHEMA=$(find "$venv" -name onnx-ml.proto)
}

# Sets `array_options` to the CMake options for the tests of Eigen, OpenCV and mdspan. Debian and Ubuntu have no
# mdspan, so its reference implementation comes from conda-forge, which takes micromamba.
use_other_arrays() {
  "$root/tools/setup" arrays
  local prefix=$cache/mdspan-0.6.0
  if [[ ! -e $prefix/include/experimental/mdspan ]] && command -v micromamba >/dev/null; then
    echo "Installing mdspan from conda-forge into $prefix" >&2
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge --no-deps mdspan=0.6.0 >&2
  fi
  array_options=("-Dmdspan_ROOT=$prefix")
}

# Sets `cute_option` to the CMake option that names NVIDIA's CuTe and the CUDA headers that it includes.
use_cute() {
  "$root/tools/setup" nvrtc
  use_venv --no-deps nvidia-cutlass==4.2.0.0 nvidia-cuda-{runtime,crt}==13.0.88 nvidia-cuda-cccl==13.0.85
  cute_option=-DPLAIT_CUTE_PACKAGES=$(dirname "$(find "$venv" -type d -name cutlass_library)")
}

# Sets `python` to the value of --python, if that is among the arguments, and `arguments` to the others.
take_python_option() {
  python='' arguments=()
  while (($# > 0)); do
    case $1 in
      --python=*) python=${1#*=} ;;
      --python) (($# > 1)) || die "--python needs an interpreter"; python=$2; shift ;;
      *) arguments+=("$1") ;;
    esac
    shift
  done
}

# Checks that `python` has the given packages. If it is empty, sets it to a cached environment that has them.
# A package whose module has another name is given as PACKAGE:MODULE.
use_python_with() {
  if [[ -z $python ]]; then
    use_venv "${@%:*}"
    python=$venv/bin/python
  fi
  "$python" -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' "${@#*:}" ||
    die "$python is not a Python with all of: ${*%:*}"
}

# Makes plait's programs look for NVRTC and cuBLASLt among the packages of `python`, as if its environment were active.
choose_python_packages() {
  VIRTUAL_ENV=$("$python" -c 'import sys; print(sys.prefix)') || die "$python is not a Python"
  export VIRTUAL_ENV
}
