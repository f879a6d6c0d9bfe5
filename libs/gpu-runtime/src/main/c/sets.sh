# shellcheck shell=bash disable=SC2034 # Used by the scripts that source this one.
# The instruction sets, and how the kernels are compiled for each.

X86_SETS=(avx2 avx-vnni avx512 avx512-vnni avx512-bf16)
KERNEL_SOURCES=(kernels.c integer_product.c float_product.c attention.c)
# Contraction would round differently from the Java twins.
KERNEL_FLAGS=(-O3 -std=gnu11 -ffp-contract=off -fno-strict-aliasing -Wall -Wextra)

defines_of() {
  case $1 in
    avx2) echo -DVECTOR_BYTES=32 ;;
    avx-vnni) echo -DVECTOR_BYTES=32 -DBYTE_DOT ;;
    avx512) echo -DVECTOR_BYTES=64 ;;
    avx512-vnni) echo -DVECTOR_BYTES=64 -DBYTE_DOT ;;
    avx512-bf16) echo -DVECTOR_BYTES=64 -DBYTE_DOT -DBFLOAT16_DOT ;;
    neon) echo -DVECTOR_BYTES=16 ;;
  esac
}

target_of() {
  case $1 in
    avx2) echo -mavx2 -mfma -mf16c ;;
    avx-vnni) echo "$(target_of avx2)" -mavxvnni ;;
    avx512) echo "$(target_of avx2)" -mavx512f -mavx512bw ;;
    avx512-vnni) echo "$(target_of avx512)" -mavx512vnni ;;
    avx512-bf16) echo "$(target_of avx512-vnni)" -mavx512bf16 ;;
    neon) echo -march=armv8.2-a+dotprod ;;
  esac
}
