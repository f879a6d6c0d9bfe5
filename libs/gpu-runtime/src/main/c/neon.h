// NEON with dot products. x86.h says what each function does.
#pragma once

#include <arm_neon.h>

#define REGISTERS 32
#define PIN(vector) __asm__("" : "+w"(vector))
#define SIGNED_BIAS 0

INLINE floats multiply_add(floats a, floats b, floats c) {
  return (floats)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

INLINE floats load_halves(const uint8_t *from) { return (floats)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from))); }

INLINE ints load_bytes(const uint8_t *from) {
  return (ints)vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8((int8x16_t)broadcast(from)))));
}

INLINE floats low_halves(words pairs) {
  return (floats)vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32((uint32x4_t)pairs)));
}

INLINE words look_up(const int8_t table[16], words nibbles) {
  return (words)vqtbl1q_s8(vld1q_s8(table), (uint8x16_t)nibbles);
}

INLINE int quads_per_partial(int largest) { return (void)largest, 8; }

INLINE ints add_signed(ints sum, words weights, words inputs) {
  return (ints)vdotq_s32((int32x4_t)sum, (int8x16_t)weights, (int8x16_t)inputs);
}

// No unsigned code reaches 128.
INLINE ints add_unsigned(ints partial, words weights, words inputs) { return add_signed(partial, weights, inputs); }

INLINE ints widen_partial(ints partial) { return partial; }
