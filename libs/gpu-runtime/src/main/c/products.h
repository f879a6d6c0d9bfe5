// The two kinds of product. Each adds to sums: of several rows for one panel, or of one row for several panels.
#pragma once

#include "vectors.h"

typedef floats row_sums[VECTORS];

// One row is bound by memory, which serves several streams faster than one.
#define STREAMS 4

struct panels {
  const uint8_t *first;
  int64_t bytes;
  int count;
};

// The next slab's weights, which are fetched a little before each tile so that memory works while the tiles do.
struct lookahead {
  const uint8_t *at, *end;
  int lines;
};

INLINE struct lookahead plan_lookahead(const uint8_t *from, int bytes, int tiles) {
  return (struct lookahead){from, from + bytes, (bytes / CACHE_LINE + tiles - 1) / tiles};
}

INLINE void look_ahead(struct lookahead *next) {
  if (next->at >= next->end) return;
  for (int line = 0; line < next->lines; line++, next->at += CACHE_LINE) __builtin_prefetch(next->at, 0, 2);
}

int prepared_float_bytes(int format, int inputs);
void prepare_floats(int format, const float *in, int stride, int rows, int inputs, void *prepared);
void multiply_floats(int format, const void *prepared, int rows, int inputs, struct panels panels, row_sums *sums);

int prepared_integer_bytes(int inputs);
void prepare_integers(int format, const float *in, int stride, int rows, int inputs, void *prepared);
void multiply_integers(int format, const void *prepared, int rows, int inputs, struct panels panels, row_sums *sums);
