// Queries times a page's keys, and weights times its values. Both lie in the cache as the panels that Panels.java
// describes, and each output is added up along the lines, in order, with fused multiply-add.
#include "vectors.h"

#define TILE_ROWS (REGISTERS == 32 ? 12 : 6)
// A pair is a vector of columns, and the one half a panel further on. In bfloat16 both come from one load.
#define PAIRS (VECTORS / 2)

struct product {
  const float *in;
  const uint8_t *panel;
  int depth;
  float *out;
  int out_stride, resume;
  const uint8_t *upcoming;
};

INLINE void add_tile(int format, int rows, int pairs, int first, struct product p) {
  int line_bytes = format == BFLOAT16 ? LINE / 2 : LINE;
  floats sums[TILE_ROWS][PAIRS][2];
  UNROLL
  for (int r = 0; r < rows; r++) {
    UNROLL
    for (int i = 0; i < 2 * pairs; i++) {
      float *at = p.out + r * p.out_stride + (first + i / 2 + i % 2 * PAIRS) * LANES;
      sums[r][i / 2][i % 2] = p.resume ? (floats)load(at) : (floats){0};
    }
  }
  for (int line = 0; line < p.depth; line++) {
    // A page's part is too short a run for the processor's own prefetching.
    UNROLL
    for (int at = 0; at < line_bytes; at += CACHE_LINE) __builtin_prefetch(p.upcoming + line * line_bytes + at, 0, 2);
    UNROLL
    for (int v = 0; v < pairs; v++) {
      const uint8_t *from = p.panel + line * line_bytes + (first + v) * VECTOR_BYTES;
      words stored = load(from);
      floats low = (floats)(format == BFLOAT16 ? stored << 16 : stored);
      floats high = (floats)(format == BFLOAT16 ? stored & 0xffff0000 : load(from + LINE / 2));
      UNROLL
      for (int r = 0; r < rows; r++) {
        floats input = (floats)broadcast(p.in + r * IN_STRIDE + line);
        sums[r][v][0] = multiply_add(low, input, sums[r][v][0]);
        sums[r][v][1] = multiply_add(high, input, sums[r][v][1]);
      }
    }
  }
  UNROLL
  for (int r = 0; r < rows; r++) {
    UNROLL
    for (int i = 0; i < 2 * pairs; i++) {
      float *at = p.out + r * p.out_stride + (first + i / 2 + i % 2 * PAIRS) * LANES;
      __builtin_memcpy(at, &sums[r][i / 2][i % 2], VECTOR_BYTES);
    }
  }
}

// Takes as many tiles of this height as there are rows for, and returns how many rows are left.
INLINE int add_tiles(int format, int height, int rows, struct product *p) {
  // A few rows need all their columns at once to have enough independent sums.
  int pairs = height <= 2 ? PAIRS : 1;
  for (; rows >= height; rows -= height, p->in += height * IN_STRIDE, p->out += height * p->out_stride) {
    for (int first = 0; first < PAIRS; first += pairs) add_tile(format, height, pairs, first, *p);
  }
  return rows;
}

INLINE void add_rows(int format, int rows, struct product p) {
  rows = add_tiles(format, TILE_ROWS, rows, &p);
  rows = add_tiles(format, 4, rows, &p);
  rows = add_tiles(format, 2, rows, &p);
  add_tiles(format, 1, rows, &p);
}

void headgate_accumulate(int format, const float *in, int rows, const uint8_t *panel, int depth, float *out,
                         int out_stride, int resume, const uint8_t *upcoming) {
  struct product p = {in, panel, depth, out, out_stride, resume, upcoming};
  if (format == BFLOAT16)
    add_rows(BFLOAT16, rows, p);
  else
    add_rows(FLOAT32, rows, p);
}
