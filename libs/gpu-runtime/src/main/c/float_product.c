// Weights that are floats, in the panels that Panels.java describes. Each output is added up along its inputs, in
// order, with fused multiply-add. A line of BFLOAT16_PAIRS has two inputs, and its product rounds the rows to bfloat16.
#include "products.h"

// Lines in a slab.
#define DEPTH 128
#define TILE_ROWS (REGISTERS == 32 ? 12 : 6)
#define TILE_VECTORS 2
#define SCALE_GROUP 32

INLINE int lines_of(int format, int inputs) { return format == BFLOAT16_PAIRS ? (inputs + 1) / 2 : inputs; }

INLINE int line_bytes(int format) { return format == BFLOAT16 || format == FLOAT16 ? LINE / 2 : LINE; }

INLINE uint32_t round_to_bfloat16(float value) {
  uint32_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

int prepared_float_bytes(int format, int inputs) { return (lines_of(format, inputs) + DEPTH - 1) / DEPTH * DEPTH * 4; }

void prepare_floats(int format, const float *in, int stride, int rows, int inputs, void *prepared) {
  int lines = lines_of(format, inputs);
  for (int row = 0; row < rows; row++, in += stride) {
    for (int first = 0; first < lines; first += DEPTH) {
      uint32_t *out = (uint32_t *)prepared + first * rows + row * DEPTH;
      if (format != BFLOAT16_PAIRS) {
        __builtin_memcpy(out, in + first, least(DEPTH, lines - first) * sizeof *in);
        continue;
      }
      const float *from = in + 2 * first;
      int count = least(2 * DEPTH, inputs - 2 * first);
      for (int i = 0; i < count / 2; i++)
        out[i] = round_to_bfloat16(from[2 * i]) | round_to_bfloat16(from[2 * i + 1]) << 16;
      if (count % 2) out[count / 2] = round_to_bfloat16(from[count - 1]);
    }
  }
}

INLINE words read_weights(int format, const uint8_t *line, int vector) {
  if (line_bytes(format) == LINE) return load(line + vector * VECTOR_BYTES);
  words pairs = load(line + vector % (VECTORS / 2) * VECTOR_BYTES);
  if (format == BFLOAT16) return vector < VECTORS / 2 ? pairs << 16 : pairs & 0xffff0000;
  return (words)low_halves(vector < VECTORS / 2 ? pairs : pairs >> 16);
}

INLINE floats add_line(int format, floats sum, words weights, words inputs) {
#ifdef BFLOAT16_DOT
  if (format == BFLOAT16_PAIRS) return add_pairs(sum, weights, inputs);
#endif
  return (void)format, multiply_add((floats)weights, (floats)inputs, sum);
}

INLINE void add_lines(int format, const uint32_t *in, int lines, const uint8_t *weights, int in_panel, row_sums sums) {
  row_sums sum;
  UNROLL
  for (int v = 0; v < VECTORS; v++) sum[v] = sums[v];
  for (int line = 0; line < lines; line++, weights += line_bytes(format)) {
    if (in_panel) fetch_beyond(weights, line_bytes(format));
    UNROLL
    for (int v = 0; v < VECTORS; v++) {
      sum[v] = add_line(format, sum[v], read_weights(format, weights, v), broadcast(in + line));
    }
  }
  UNROLL
  for (int v = 0; v < VECTORS; v++) sums[v] = sum[v];
}

INLINE void add_tiles(int format, int rows, const uint32_t *in, const uint8_t *slab, int lines, row_sums *sums,
                      struct lookahead *next) {
  for (int first = 0; first < VECTORS; first += TILE_VECTORS) {
    floats tile[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
      UNROLL
      for (int v = 0; v < TILE_VECTORS; v++) tile[r][v] = sums[r][first + v];
    }
    for (int line = 0; line < lines;) {
      look_ahead(next);
      for (int end = least(line + 16, lines); line < end; line++) {
        UNROLL
        for (int r = 0; r < rows; r++) {
          words inputs = broadcast(in + r * DEPTH + line);
          UNROLL
          for (int v = 0; v < TILE_VECTORS; v++) {
            tile[r][v] = add_line(format, tile[r][v], read_weights(FLOAT32, slab + line * LINE, first + v), inputs);
          }
        }
      }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
      UNROLL
      for (int v = 0; v < TILE_VECTORS; v++) sums[r][first + v] = tile[r][v];
    }
  }
}

INLINE void add_rows(int format, int rows, const uint32_t *in, const uint8_t *slab, int lines, row_sums *sums,
                     struct lookahead next) {
  int row = 0;
  for (; row + TILE_ROWS <= rows; row += TILE_ROWS) {
    add_tiles(format, TILE_ROWS, in + row * DEPTH, slab, lines, sums + row, &next);
  }
  for (; row + 4 <= rows; row += 4) add_tiles(format, 4, in + row * DEPTH, slab, lines, sums + row, &next);
  for (; row + 2 <= rows; row += 2) add_tiles(format, 2, in + row * DEPTH, slab, lines, sums + row, &next);
  if (row < rows) add_tiles(format, 1, in + row * DEPTH, slab, lines, sums + row, &next);
}

INLINE void multiply(int format, const uint32_t *in, int rows, int inputs, const uint8_t *panel, row_sums *sums) {
  int lines = lines_of(format, inputs);
  if (rows == 1) {
    add_lines(format, in, lines, panel, 1, sums[0]);
    return;
  }
  words widened[DEPTH][VECTORS];
  int steps = (rows + TILE_ROWS - 1) / TILE_ROWS * VECTORS / TILE_VECTORS * DEPTH / 16;
  for (int first = 0; first < lines; first += DEPTH, in += rows * DEPTH) {
    int count = least(DEPTH, lines - first);
    const uint8_t *slab = panel + first * line_bytes(format);
    struct lookahead next = plan_lookahead(slab + count * line_bytes(format), DEPTH * line_bytes(format), steps);
    if (line_bytes(format) < LINE) {
      for (int line = 0; line < count; line++) {
        UNROLL
        for (int v = 0; v < VECTORS; v++) widened[line][v] = read_weights(format, slab + line * LINE / 2, v);
      }
      slab = (const uint8_t *)widened;
    }
    add_rows(format, rows, in, slab, count, sums, next);
  }
}

// E4M3. A line has four inputs of each column, and after all of those comes a line of scales for each group.
INLINE void widen_float8(const uint8_t *panel, int inputs, int first, int count, words widened[][VECTORS]) {
  const uint8_t *scales = panel + (inputs + SCALE_GROUP - 1) / SCALE_GROUP * (SCALE_GROUP / 4) * LINE;
  for (int k = 0; k < count; k += 4) {
    fetch_beyond(panel + (first + k) / 4 * LINE, LINE);
    UNROLL
    for (int v = 0; v < VECTORS; v++) {
      words four = load(panel + (first + k) / 4 * LINE + v * VECTOR_BYTES);
      floats scale = (floats)load(scales + (first + k) / SCALE_GROUP * LINE + v * VECTOR_BYTES);
      UNROLL
      for (int i = 0; i < 4; i++) {
        words top = four << (24 - 8 * i);
        words normal = (top >> 4 & 0x07f00000) + (120u << 23);
        words subnormal = (words)((floats)(normal + (1u << 23)) - 0x1p-6f);
        words small = (words)((ints)normal < (int32_t)(121u << 23));
        widened[k + i][v] = (words)((floats)((subnormal & small) | (normal & ~small) | (top & 0x80000000)) * scale);
      }
    }
  }
}

static void multiply_float8(const uint32_t *in, int rows, int inputs, const uint8_t *panel, row_sums *sums) {
  words widened[DEPTH][VECTORS];
  for (int first = 0; first < inputs; first += DEPTH, in += rows * DEPTH) {
    int count = least(DEPTH, inputs - first);
    widen_float8(panel, inputs, first, count, widened);
    if (rows == 1)
      add_lines(FLOAT32, in, count, (const uint8_t *)widened, 0, sums[0]);
    else
      add_rows(FLOAT32, rows, in, (const uint8_t *)widened, count, sums, (struct lookahead){0});
  }
}

void multiply_floats(int format, const void *prepared, int rows, int inputs, const uint8_t *panel, row_sums *sums) {
  switch (format) {
  case BFLOAT16: multiply(BFLOAT16, prepared, rows, inputs, panel, sums); break;
  case FLOAT16: multiply(FLOAT16, prepared, rows, inputs, panel, sums); break;
  case FLOAT32: multiply(FLOAT32, prepared, rows, inputs, panel, sums); break;
  case SCALED_FLOAT8: multiply_float8(prepared, rows, inputs, panel, sums); break;
#ifdef BFLOAT16_DOT
  case BFLOAT16_PAIRS: multiply(BFLOAT16_PAIRS, prepared, rows, inputs, panel, sums); break;
#endif
  }
}
