// Vectors of the set's width, with a lane for each output. The build defines VECTOR_BYTES, and BYTE_DOT and
// BFLOAT16_DOT where the set has those dot products.
#pragma once

#include "kernels.h"

// Sizes and formats are passed as constants, so each call becomes code of its own with its sums in registers.
#ifdef __OPTIMIZE__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif
#define UNROLL _Pragma("GCC unroll 16")

#define LANES (VECTOR_BYTES / 4)
#define VECTORS (COLUMNS / LANES)
// Four bytes for each column.
#define LINE (COLUMNS * 4)
#define CACHE_LINE 64

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));

INLINE words load(const void *from) {
  words value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

INLINE words broadcast(const void *from) {
  uint32_t value;
  __builtin_memcpy(&value, from, sizeof value);
  return (words){0} + value;
}

INLINE floats to_floats(ints values) { return __builtin_convertvector(values, floats); }

INLINE int least(int a, int b) { return a < b ? a : b; }

#ifdef __aarch64__
#include "neon.h"
#else
#include "x86.h"
#endif
