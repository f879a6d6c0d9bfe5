#!/usr/bin/env bash
# Compiles the kernels into FOLDER, as a library for each instruction set of this architecture. A set that the compiler
# lacks is left out, and so are all without a compiler: the Java kernels then run.
#   build.sh FOLDER
set -euo pipefail
mkdir -p "$1"
out=$(cd "$1" && pwd)
cd "$(dirname "${BASH_SOURCE[0]}")"
# shellcheck source=libs/gpu-runtime/src/main/c/sets.sh
source ./sets.sh

read -ra cc <<<"${CC:-cc}"
stamp=$({ "${cc[@]}" --version 2>/dev/null || true; uname -m; cat ./*; } | cksum)
[[ ! -f $out/stamp || $(<"$out/stamp") != "$stamp" ]] || exit 0
rm -f "$out"/*

case $(uname -m) in
  x86_64) sets=("${X86_SETS[@]}") ;;
  aarch64 | arm64) sets=(neon) ;;
  *) exit 0 ;;
esac
if ! command -v "${cc[0]}" >/dev/null; then
  echo "There is no C compiler (${cc[0]}), so the native kernels are left out" >&2
  exit 0
fi

compile() {
  local flags target
  read -ra flags <<<"${KERNEL_FLAGS[*]} $(defines_of "$1") -fPIC"
  read -ra target <<<"$(target_of "$1")"
  "${cc[@]}" "${flags[@]}" -c supported.c -o "$out/$1.o" &&
    "${cc[@]}" "${flags[@]}" "${target[@]}" -shared "$out/$1.o" "${KERNEL_SOURCES[@]}" -o "$out/$1.so"
}

for set in "${sets[@]}"; do
  compile "$set" || echo "${cc[0]} cannot compile the $set kernels, so they are left out" >&2 &
done
wait
# A compiler that built nothing may be mended without its version changing.
if compgen -G "$out/*.so" >/dev/null; then echo "$stamp" >"$out/stamp"; fi
