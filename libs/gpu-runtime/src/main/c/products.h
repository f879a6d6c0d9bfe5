// The two kinds of product. Each adds one panel's outputs to the sums of its rows.
#pragma once

#include "vectors.h"

typedef floats row_sums[VECTORS];

// A few rows are bound by memory, and the processor's own prefetching falls behind. Panels lie one after another.
#define FETCH_DISTANCE 4096

INLINE void fetch_beyond(const uint8_t *weights, int bytes) {
  UNROLL
  for (int at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch(weights + FETCH_DISTANCE + at);
}

// Weights of later slabs, which are fetched a little before each tile so that memory works while the tiles do.
struct lookahead {
  const uint8_t *at, *end;
  int lines;
};

INLINE struct lookahead plan_lookahead(const uint8_t *from, int bytes, int tiles) {
  return (struct lookahead){from, from + bytes, (bytes / CACHE_LINE + tiles - 1) / tiles};
}

INLINE void look_ahead(struct lookahead *next) {
  if (next->at >= next->end) return;
  for (int line = 0; line < next->lines; line++, next->at += CACHE_LINE) __builtin_prefetch(next->at);
}

int prepared_float_bytes(int format, int inputs);
void prepare_floats(int format, const float *in, int stride, int rows, int inputs, void *prepared);
void multiply_floats(int format, const void *prepared, int rows, int inputs, const uint8_t *panel, row_sums *sums);

int prepared_integer_bytes(int inputs);
void prepare_integers(int format, const float *in, int stride, int rows, int inputs, void *prepared);
void multiply_integers(int format, const void *prepared, int rows, int inputs, const uint8_t *panel, row_sums *sums);
