// The x86 intrinsics in portable C: SIMDe's, and the few that it lacks, from Intel's definitions.
#pragma once

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <math.h>
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

#define LANEWISE(result_type, result_lane, count, expression)                                                          \
  ({                                                                                                                   \
    union {                                                                                                            \
      result_type vector;                                                                                              \
      result_lane lanes[count];                                                                                        \
    } result;                                                                                                          \
    for (int i = 0; i < count; i++) result.lanes[i] = expression;                                                      \
    result.vector;                                                                                                     \
  })

static inline float lane_bfloat16(const void *vector, int index) {
  uint32_t bits = (uint32_t)((const uint16_t *)vector)[index] << 16;
  float value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return fpclassify(value) == FP_SUBNORMAL ? 0 : value;
}

// SIMDe rounds the product of a fused multiply-add, and adds a pair of bfloat16 in another order.
static inline __m256 fused_256(__m256 a, __m256 b, __m256 c) {
  return LANEWISE(__m256, float, 8, fmaf(a[i], b[i], c[i]));
}

static inline __m512 fused_512(__m512 a, __m512 b, __m512 c) {
  return LANEWISE(__m512, float, 16, fmaf(a[i], b[i], c[i]));
}

static inline __m512 dot_bfloat16(__m512 sum, __m512i a, __m512i b) {
  return LANEWISE(__m512, float, 16,
                  fmaf(lane_bfloat16(&a, 2 * i), lane_bfloat16(&b, 2 * i),
                       fmaf(lane_bfloat16(&a, 2 * i + 1), lane_bfloat16(&b, 2 * i + 1), sum[i])));
}

static inline __m512 widen_halves(__m256i a) {
  return LANEWISE(__m512, float, 16, simde_float16_to_float32(simde_uint16_as_float16(((uint16_t *)&a)[i])));
}

static inline __m512i widen_bytes(__m128i a) { return LANEWISE(__m512i, int32_t, 16, ((int8_t *)&a)[i]); }

static inline __m256i narrow_ints(__m512i a) { return LANEWISE(__m256i, uint16_t, 16, (uint16_t)((int32_t *)&a)[i]); }

#undef _mm512_madd_epi16
#undef _mm256_fmadd_ps
#undef _mm512_fmadd_ps
#undef _mm512_dpbf16_ps
#undef _mm512_cvtph_ps
#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepi32_epi16
#undef _mm256_dpbusd_avx_epi32
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm256_fmadd_ps fused_256
#define _mm512_fmadd_ps fused_512
#define _mm512_dpbf16_ps dot_bfloat16
#define _mm512_cvtph_ps widen_halves
#define _mm512_cvtepi8_epi32 widen_bytes
#define _mm512_cvtepi32_epi16 narrow_ints
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define __m512bh __m512i
