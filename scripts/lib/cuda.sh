# shellcheck shell=bash
# What scripts/cuda-check and scripts/gpu-bundle share. Linux on x86-64 only, as the CUDA bindings are.

CUDA_TOOLKIT=$TOOLS/cuda-13.0
CHECKS=$ROOT/cuda-check/target
CHECKS_HOME=$ROOT
CHECKS_WORK=$TOOLS/emulated-kernels
CHECKS_CLASSPATH="$CHECKS/test-classes:$CHECKS/lib/*"
# shellcheck source=cuda-check/bundle/checks.sh
source "$ROOT/cuda-check/bundle/checks.sh"

build_checks() {
  [[ $(uname -sm) == "Linux x86_64" ]] || die "the CUDA checks need Linux on x86-64"
  has g++ || die "the emulator needs g++ (Debian, Ubuntu: sudo apt install g++)"
  use_jdk
  CHECKS_JAVA=$JAVA_HOME/bin/java
  [[ ${HEADGATE_SKIP_BUILD:-0} != 0 ]] && return
  rm -rf "${CHECKS:?}/lib"
  locked build quietly maven -q -DskipTests -Dquarkus.build.skip --projects cuda-check --also-make package ||
    die "the build failed"
}

has_toolkit() { [[ -e $CUDA_TOOLKIT/stub/libcuda.so.1 && -e $CUDA_TOOLKIT/lib/libnccl.so.2 ]]; }

use_toolkit() {
  has_toolkit || locked "CUDA download" fetch_toolkit
}

fetch_toolkit() {
  local installer
  has_toolkit && return
  installer=$(conda_installer)
  say "fetching NVRTC, cuBLAS, NCCL and the driver's stub from conda-forge into $CUDA_TOOLKIT"
  rm -rf "$CUDA_TOOLKIT"
  quietly "$installer" create --yes --prefix "$CUDA_TOOLKIT" --override-channels --channel conda-forge \
    cuda-version=13.0 cuda-nvrtc cuda-cudart cuda-driver-dev libcublas nccl || die "could not fetch the CUDA toolkit"
  # The bindings load the driver even to compile. The stub has a folder of its own, to be kept from real GPUs.
  mkdir "$CUDA_TOOLKIT/stub"
  ln -s ../targets/x86_64-linux/lib/stubs/libcuda.so "$CUDA_TOOLKIT/stub/libcuda.so.1"
}

conda_installer() {
  local installer
  for installer in micromamba mamba conda; do
    has "$installer" && echo "$installer" && return
  done
  if [[ ! -x $TOOLS/bin/micromamba ]]; then
    mkdir -p "$TOOLS"
    curl -fsSL https://conda.anaconda.org/conda-forge/linux-64/micromamba-2.0.5-0.tar.bz2 |
      tar -xj -C "$TOOLS" bin/micromamba || die "could not fetch micromamba; install it, or conda"
  fi
  echo "$TOOLS/bin/micromamba"
}
