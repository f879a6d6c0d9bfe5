// Compiled without the instruction set's flags, so that any processor can ask.
#include "kernels.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

int headgate_supported(void) {
#if defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__aarch64__)
  return 1; // Every Mac with an Arm processor has dot products.
#else
  __builtin_cpu_init();
  int supported = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#if VECTOR_BYTES == 64
  supported = supported && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
#endif
#if defined(BYTE_DOT) && VECTOR_BYTES == 64
  supported = supported && __builtin_cpu_supports("avx512vnni");
#elif defined(BYTE_DOT)
  supported = supported && __builtin_cpu_supports("avxvnni");
#endif
#ifdef BFLOAT16_DOT
  supported = supported && __builtin_cpu_supports("avx512bf16");
#endif
  return supported;
#endif
}
