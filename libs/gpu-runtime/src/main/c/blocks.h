// Reads panels of quantised weights, which BlockPanels.java lays out and describes.
#pragma once

#include "vectors.h"

#define GROUP 32
#define QUADS (GROUP / 4)

// What a product needs to know of the codes once they are bytes.
struct codes {
  int largest; // Or SIGNED, in which case there is no offset.
  int spans;   // Scales in a group.
};
#define SIGNED 0

enum scaling { PER_ROW, HALF, HALF_TIMES_BYTE, EXPONENT };

struct layout {
  struct codes codes;
  int bits;
  int groups; // In a block.
  enum scaling scaling;
  int stores_offsets;
  int zero; // The code of a zero weight, if offsets are not stored.
  const int8_t *table;
};

static const int8_t NON_LINEAR[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
// Twice E2M1, plus 12.
static const int8_t FLOAT4[16] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};

#define EACH_LAYOUT(X)                                                                                                 \
  X(INT8, {SIGNED, 1}, 8, 1, PER_ROW, 0, 0, 0)                                                                         \
  X(Q8_0, {SIGNED, 1}, 8, 1, HALF, 0, 0, 0)                                                                            \
  X(Q4_0, {15, 1}, 4, 1, HALF, 0, 8, 0)                                                                                \
  X(Q4_1, {15, 1}, 4, 1, HALF, 1, 0, 0)                                                                                \
  X(Q5_0, {31, 1}, 5, 1, HALF, 0, 16, 0)                                                                               \
  X(Q5_1, {31, 1}, 5, 1, HALF, 1, 0, 0)                                                                                \
  X(Q4_K, {15, 1}, 4, 8, HALF_TIMES_BYTE, 1, 0, 0)                                                                     \
  X(Q5_K, {31, 1}, 5, 8, HALF_TIMES_BYTE, 1, 0, 0)                                                                     \
  X(Q6_K, {63, 2}, 6, 8, HALF_TIMES_BYTE, 0, 32, 0)                                                                    \
  X(IQ4_NL, {SIGNED, 1}, 4, 1, HALF, 0, 0, NON_LINEAR)                                                                 \
  X(IQ4_XS, {SIGNED, 1}, 4, 8, HALF_TIMES_BYTE, 0, 0, NON_LINEAR)                                                      \
  X(MXFP4, {31, 1}, 4, 1, EXPONENT, 0, 12, FLOAT4)

INLINE int block_header_bytes(struct layout layout) {
  return layout.scaling == HALF || layout.scaling == HALF_TIMES_BYTE ? (1 + layout.stores_offsets) * COLUMNS * 2 : 0;
}

INLINE int group_header_bytes(struct layout layout) {
  return layout.scaling == HALF_TIMES_BYTE ? (layout.codes.spans + layout.stores_offsets) * COLUMNS
                                           : (layout.scaling == EXPONENT) * COLUMNS;
}

INLINE int group_bytes(struct layout layout) { return group_header_bytes(layout) + layout.bits * LINE; }

INLINE int block_bytes(struct layout layout) {
  return block_header_bytes(layout) + layout.groups * group_bytes(layout);
}

// Where the parts of one group are.
struct group {
  const uint8_t *panel, *block, *header, *lines;
};

INLINE struct group find_group(struct layout layout, const uint8_t *panel, unsigned index) {
  const uint8_t *block = panel + (layout.scaling == PER_ROW) * LINE + index / layout.groups * block_bytes(layout);
  const uint8_t *header = block + block_header_bytes(layout) + index % layout.groups * group_bytes(layout);
  return (struct group){panel, block, header, header + group_header_bytes(layout)};
}

// Moves a field of each byte from bit `from` to bit 4.
INLINE words high_bits(words bytes, int from, uint32_t mask) {
  return (from < 4 ? bytes << (4 - from) : bytes >> (from - 4)) & mask;
}

// The codes of four consecutive inputs in each lane.
INLINE words read_quad(struct layout layout, struct group group, int quad, int vector) {
  const uint8_t *lines = group.lines + vector * VECTOR_BYTES;
  if (layout.bits == 8) return load(lines + quad * LINE);
  words codes = load(lines + quad / 2 * LINE) >> (quad % 2 * 4) & 0x0f0f0f0f;
  if (layout.bits == 5) codes |= high_bits(load(lines + 4 * LINE), quad, 0x10101010);
  if (layout.bits == 6) codes |= high_bits(load(lines + (4 + quad / 4) * LINE), quad % 4 * 2, 0x30303030);
  return layout.table ? look_up(layout.table, codes) : codes;
}

INLINE floats read_scale(struct layout layout, struct group group, int span, int vector) {
  if (layout.scaling == PER_ROW) return (floats)load(group.panel + vector * VECTOR_BYTES);
  if (layout.scaling == EXPONENT)
    return (floats)(((words)load_bytes(group.header + vector * LANES) & 0xff) << 23) * 0.5f;
  floats scale = load_halves(group.block + vector * LANES * 2);
  return layout.scaling == HALF ? scale : scale * to_floats(load_bytes(group.header + span * COLUMNS + vector * LANES));
}

INLINE floats read_offset(struct layout layout, struct group group, floats scale, int vector) {
  if (!layout.stores_offsets) return scale * (float)-layout.zero;
  floats offset = load_halves(group.block + (COLUMNS + vector * LANES) * 2);
  return layout.scaling == HALF ? offset : offset * to_floats(load_bytes(group.header + COLUMNS + vector * LANES));
}
