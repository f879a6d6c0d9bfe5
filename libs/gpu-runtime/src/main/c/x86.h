// AVX2 and AVX-512, with and without VNNI and bf16.
#pragma once

#ifdef EMULATED
#include EMULATED
#else
#include <immintrin.h>
#endif

#if VECTOR_BYTES == 64
#define REGISTERS 32
#define X86(name) _mm512_##name
typedef __m512i x86_ints;
typedef __m512 x86_floats;
#else
#define REGISTERS 16
#define X86(name) _mm256_##name
typedef __m256i x86_ints;
typedef __m256 x86_floats;
#endif

// Stops the compiler from regrouping a chain of additions, which would need more registers than there are.
#ifdef EMULATED
#define PIN(vector) (void)(vector)
#else
#define PIN(vector) __asm__("" : "+v"(vector))
#endif

INLINE floats multiply_add(floats a, floats b, floats c) {
  return (floats)X86(fmadd_ps)((x86_floats)a, (x86_floats)b, (x86_floats)c);
}

#if VECTOR_BYTES == 64
INLINE floats load_halves(const uint8_t *from) {
  return (floats)_mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

INLINE ints load_bytes(const uint8_t *from) { return (ints)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from)); }

// The float16 in the low half of each lane.
INLINE floats low_halves(words pairs) { return (floats)_mm512_cvtph_ps(_mm512_cvtepi32_epi16((x86_ints)pairs)); }

INLINE words look_up(const int8_t table[16], words nibbles) {
  return (words)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table)), (x86_ints)nibbles);
}

INLINE words negate_where_negative(words bytes, words signs) {
  return (words)_mm512_mask_sub_epi8((x86_ints)bytes, _mm512_movepi8_mask((x86_ints)signs), _mm512_setzero_si512(),
                                     (x86_ints)bytes);
}
#else
INLINE floats load_halves(const uint8_t *from) { return (floats)_mm256_cvtph_ps(_mm_loadu_si128((const void *)from)); }

INLINE ints load_bytes(const uint8_t *from) { return (ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)from)); }

INLINE floats low_halves(words pairs) {
  x86_ints low = (x86_ints)(pairs & 0xffff);
  return (floats)_mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

INLINE words look_up(const int8_t table[16], words nibbles) {
  return (words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
                                    (x86_ints)nibbles);
}

INLINE words negate_where_negative(words bytes, words signs) {
  return (words)_mm256_sign_epi8((x86_ints)bytes, (x86_ints)signs);
}
#endif

#ifdef BYTE_DOT
// VNNI's weights are unsigned, so signed ones are raised by this, and a sum starts from what that adds.
#define SIGNED_BIAS 128

INLINE int quads_per_partial(int largest) { return (void)largest, 8; }

INLINE ints add_unsigned(ints partial, words weights, words inputs) {
#if VECTOR_BYTES == 64
  return (ints)_mm512_dpbusd_epi32((x86_ints)partial, (x86_ints)weights, (x86_ints)inputs);
#else
  return (ints)_mm256_dpbusd_avx_epi32((x86_ints)partial, (x86_ints)weights, (x86_ints)inputs);
#endif
}

INLINE ints widen_partial(ints partial) { return partial; }

INLINE ints add_signed(ints sum, words weights, words inputs) {
  return add_unsigned(sum, weights ^ 0x80808080, inputs);
}
#else
#define SIGNED_BIAS 0

// A partial sum is two 16-bit sums in a lane, so it takes fewer quads the larger the codes are.
INLINE int quads_per_partial(int largest) { return INT16_MAX / (2 * 127 * largest) / 2 * 2; }

INLINE ints add_unsigned(ints partial, words weights, words inputs) {
  typedef uint16_t shorts __attribute__((vector_size(VECTOR_BYTES)));
  return (ints)((shorts)partial + (shorts)X86(maddubs_epi16)((x86_ints)weights, (x86_ints)inputs));
}

INLINE ints widen_partial(ints partial) { return (ints)X86(madd_epi16)((x86_ints)partial, X86(set1_epi16)(1)); }

// The weights' signs move to the inputs. Raised by 128 instead, a pair of products would saturate.
INLINE ints add_signed(ints sum, words weights, words inputs) {
  words magnitudes = (words)X86(abs_epi8)((x86_ints)weights);
  return sum + widen_partial(add_unsigned((ints){0}, magnitudes, negate_where_negative(inputs, weights)));
}
#endif

#ifdef BFLOAT16_DOT
INLINE floats add_pairs(floats sum, words weights, words inputs) {
  return (floats)_mm512_dpbf16_ps((x86_floats)sum, (__m512bh)weights, (__m512bh)inputs);
}
#endif
