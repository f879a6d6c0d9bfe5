// Quantised weights times inputs that are rounded to bytes. IntegerKernel.java is the twin, and gives the formula.
#include "blocks.h"
#include "products.h"

// Inputs are taken a slab at a time, whose weights stay in the first-level cache while the rows go by.
#define SLAB_GROUPS 8
#define TILE_ROWS (REGISTERS == 32 ? 6 : 4)
#define TILE_VECTORS 2
// As many as have registers for a whole panel's sums.
#define FEW_ROWS (VECTORS == 2 ? 4 : 1)

struct rounded {
  int8_t codes[GROUP];
  float scale;
  union {
    float sums[2]; // Of each span's rounded inputs.
    int32_t start; // For signed codes.
  };
};

// A group of weights with its codes as bytes, so that many rows share the unpacking.
struct unpacked {
  words codes[QUADS][VECTORS];
  floats scales[2][VECTORS];
  floats offsets[2][VECTORS];
};

INLINE void round_group(struct codes codes, const float *in, struct rounded *out) {
  // Magnitudes are ordered as their bits are, with NaN above all, so that it reaches the result.
  union {
    int32_t bits;
    float value;
  } largest = {0}, each;
  for (int i = 0; i < GROUP; i++) {
    each.value = __builtin_fabsf(in[i]);
    largest.bits = each.bits > largest.bits ? each.bits : largest.bits;
  }
  float inverse = largest.value > 1e-30f ? 127 / largest.value : 0;
  int32_t steps[GROUP], low = 0, high = 0;
  for (int i = 0; i < GROUP; i++) {
    each.value = in[i] * inverse + 0x1.8p23f;
    steps[i] = each.bits - 0x4b400000;
  }
  for (int i = 0; i < GROUP; i++) out->codes[i] = (int8_t)steps[i];
// Unrolled, this loop would not be vectorised, and would take as long as all the rest.
#pragma GCC unroll 1
  for (int i = 0; i < GROUP / 2; i++) low += steps[i], high += steps[GROUP / 2 + i];
  out->scale = largest.value / 127;
  if (codes.largest == SIGNED) {
    out->start = -SIGNED_BIAS * (low + high);
  } else {
    out->sums[0] = out->scale * (float)(codes.spans == 1 ? low + high : low);
    out->sums[1] = out->scale * (float)high;
  }
}

int prepared_integer_bytes(int inputs) {
  int slab = SLAB_GROUPS * GROUP;
  return (inputs + slab - 1) / slab * SLAB_GROUPS * (int)sizeof(struct rounded);
}

void prepare_integers(int format, const float *in, int stride, int rows, int inputs, void *prepared) {
#define CODES(name, ...) [name] = ((struct layout){__VA_ARGS__}).codes,
  struct codes codes = (struct codes[]){EACH_LAYOUT(CODES)}[format];
  for (int row = 0; row < rows; row++, in += stride) {
    for (int group = 0; group * GROUP < inputs; group++) {
      struct rounded *out = (struct rounded *)prepared + (group / SLAB_GROUPS * rows + row) * SLAB_GROUPS;
      if (inputs - group * GROUP >= GROUP) {
        round_group(codes, in + group * GROUP, out + group % SLAB_GROUPS);
      } else {
        float padded[GROUP] = {0};
        __builtin_memcpy(padded, in + group * GROUP, (inputs - group * GROUP) * sizeof *in);
        round_group(codes, padded, out + group % SLAB_GROUPS);
      }
    }
  }
}

// The exact sums of a tile over one span. A quad at a time is added to them, as the instruction set does best.
struct dots {
  ints whole, partial;
};

INLINE struct dots start_dots(struct codes codes, const struct rounded *in) {
  return (struct dots){codes.largest == SIGNED && SIGNED_BIAS ? (ints)broadcast(&in->start) : (ints){0}, {0}};
}

INLINE void add_quad(struct codes codes, struct dots *dots, int quad, words weights, words inputs) {
  if (codes.largest == SIGNED) {
    dots->whole = add_signed(dots->whole, weights, inputs);
    PIN(dots->whole);
    return;
  }
  dots->partial = add_unsigned(dots->partial, weights, inputs);
  PIN(dots->partial);
  if ((quad + 1) % least(quads_per_partial(codes.largest), QUADS / codes.spans) == 0) {
    dots->whole += widen_partial(dots->partial);
    dots->partial = (ints){0};
  }
}

INLINE floats add_span(struct codes codes, floats sum, struct dots dots, floats scale, floats offset,
                       const struct rounded *in, int span) {
  sum = multiply_add(to_floats(dots.whole), scale * in->scale, sum);
  return codes.largest == SIGNED ? sum : multiply_add(offset, (floats)broadcast(&in->sums[span]), sum);
}

// Too few rows would share the unpacking, so the weights go from the panel straight to the sums.
INLINE void add_group(struct layout layout, int rows, const struct rounded *in, struct group group, row_sums *sums) {
  struct codes codes = layout.codes;
  int quads = QUADS / codes.spans;
  UNROLL
  for (int span = 0; span < codes.spans; span++) {
    struct dots dots[FEW_ROWS][VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
      UNROLL
      for (int v = 0; v < VECTORS; v++) dots[r][v] = start_dots(codes, &in[r * SLAB_GROUPS]);
    }
    UNROLL
    for (int quad = span * quads; quad < (span + 1) * quads; quad++) {
      UNROLL
      for (int v = 0; v < VECTORS; v++) {
        words weights = read_quad(layout, group, quad, v);
        UNROLL
        for (int r = 0; r < rows; r++)
          add_quad(codes, &dots[r][v], quad, weights, broadcast(in[r * SLAB_GROUPS].codes + 4 * quad));
      }
    }
    UNROLL
    for (int v = 0; v < VECTORS; v++) {
      floats scale = read_scale(layout, group, span, v), offset = read_offset(layout, group, scale, v);
      UNROLL
      for (int r = 0; r < rows; r++)
        sums[r][v] = add_span(codes, sums[r][v], dots[r][v], scale, offset, &in[r * SLAB_GROUPS], span);
    }
  }
}

INLINE void multiply_few(struct layout layout, const struct rounded *in, int rows, int groups, const uint8_t *panel,
                         row_sums *sums) {
  for (unsigned index = 0; index < (unsigned)groups; index++) {
    struct group group = find_group(layout, panel, index);
    fetch_beyond(group.header, group_bytes(layout) + block_header_bytes(layout) / layout.groups);
    add_group(layout, rows, in + index / SLAB_GROUPS * rows * SLAB_GROUPS + index % SLAB_GROUPS, group, sums);
  }
}

INLINE void unpack(struct layout layout, struct group group, struct unpacked *out) {
  for (int v = 0; v < VECTORS; v++) {
    UNROLL
    for (int quad = 0; quad < QUADS; quad++) out->codes[quad][v] = read_quad(layout, group, quad, v);
    UNROLL
    for (int span = 0; span < layout.codes.spans; span++) {
      out->scales[span][v] = read_scale(layout, group, span, v);
      out->offsets[span][v] = read_offset(layout, group, out->scales[span][v], v);
    }
  }
}

INLINE void add_tile(struct codes codes, int rows, const struct rounded *in, const struct unpacked *weights, int first,
                     row_sums *sums) {
  int quads = QUADS / codes.spans;
  UNROLL
  for (int span = 0; span < codes.spans; span++) {
    struct dots dots[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
      UNROLL
      for (int v = 0; v < TILE_VECTORS; v++) dots[r][v] = start_dots(codes, &in[r * SLAB_GROUPS]);
    }
    UNROLL
    for (int quad = span * quads; quad < (span + 1) * quads; quad++) {
      UNROLL
      for (int r = 0; r < rows; r++) {
        words inputs = broadcast(in[r * SLAB_GROUPS].codes + 4 * quad);
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++) {
          add_quad(codes, &dots[r][v], quad, weights->codes[quad][first + v], inputs);
        }
      }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
      UNROLL
      for (int v = first; v < first + TILE_VECTORS; v++) {
        sums[r][v] = add_span(codes, sums[r][v], dots[r][v - first], weights->scales[span][v],
                              weights->offsets[span][v], &in[r * SLAB_GROUPS], span);
      }
    }
  }
}

INLINE void add_tiles(struct codes codes, int rows, const struct rounded *in, const struct unpacked *slab, int groups,
                      row_sums *sums, struct lookahead *next) {
  for (int first = 0; first < VECTORS; first += TILE_VECTORS) {
    for (int group = 0; group < groups; group++) {
      look_ahead(next);
      add_tile(codes, rows, in + group, slab + group, first, sums);
    }
  }
}

INLINE void add_rows(struct codes codes, int rows, const struct rounded *in, const struct unpacked *slab, int groups,
                     row_sums *sums, struct lookahead next) {
  int row = 0;
  for (; row + TILE_ROWS <= rows; row += TILE_ROWS) {
    add_tiles(codes, TILE_ROWS, in + row * SLAB_GROUPS, slab, groups, sums + row, &next);
  }
  for (; row + 4 <= rows; row += 4) add_tiles(codes, 4, in + row * SLAB_GROUPS, slab, groups, sums + row, &next);
  for (; row + 3 <= rows; row += 3) add_tiles(codes, 3, in + row * SLAB_GROUPS, slab, groups, sums + row, &next);
  for (; row + 2 <= rows; row += 2) add_tiles(codes, 2, in + row * SLAB_GROUPS, slab, groups, sums + row, &next);
  if (row < rows) add_tiles(codes, 1, in + row * SLAB_GROUPS, slab, groups, sums + row, &next);
}

// Not inlined, so that the formats share four copies of the tiles.
__attribute__((noinline)) static void add_slab(struct codes codes, int rows, const struct rounded *restrict in,
                                               const struct unpacked *restrict slab, int groups,
                                               row_sums *restrict sums, struct lookahead next) {
  switch (codes.largest) {
  case 15: add_rows((struct codes){15, 1}, rows, in, slab, groups, sums, next); break;
  case 31: add_rows((struct codes){31, 1}, rows, in, slab, groups, sums, next); break;
  case 63: add_rows((struct codes){63, 2}, rows, in, slab, groups, sums, next); break;
  default: add_rows((struct codes){SIGNED, 1}, rows, in, slab, groups, sums, next);
  }
}

INLINE void multiply(struct layout layout, const struct rounded *in, int rows, int groups, const uint8_t *panel,
                     row_sums *restrict sums) {
  switch (rows <= FEW_ROWS ? rows : 0) {
  case 1: multiply_few(layout, in, 1, groups, panel, sums); return;
#if FEW_ROWS == 4
  case 2: multiply_few(layout, in, 2, groups, panel, sums); return;
  case 3: multiply_few(layout, in, 3, groups, panel, sums); return;
  case 4: multiply_few(layout, in, 4, groups, panel, sums); return;
#endif
  }
  struct unpacked slab[SLAB_GROUPS];
  int tiles = (rows + TILE_ROWS - 1) / TILE_ROWS * VECTORS / TILE_VECTORS * SLAB_GROUPS;
  for (int first = 0; first < groups; first += SLAB_GROUPS, in += rows * SLAB_GROUPS) {
    int count = least(SLAB_GROUPS, groups - first);
    for (int group = 0; group < count; group++) unpack(layout, find_group(layout, panel, first + group), slab + group);
    add_slab(layout.codes, rows, in, slab, count, sums,
             plan_lookahead(find_group(layout, panel, first + count).block + FETCH_DISTANCE,
                            SLAB_GROUPS / layout.groups * block_bytes(layout), tiles));
  }
}

void multiply_integers(int format, const void *prepared, int rows, int inputs, const uint8_t *panel, row_sums *sums) {
#define MULTIPLY(name, ...)                                                                                            \
  case name: multiply((struct layout){__VA_ARGS__}, prepared, rows, (inputs + GROUP - 1) / GROUP, panel, sums); break;
  switch (format) { EACH_LAYOUT(MULTIPLY) }
}
