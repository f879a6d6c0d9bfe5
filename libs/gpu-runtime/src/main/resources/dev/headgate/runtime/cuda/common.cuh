// Number formats, reductions, and what the host tells every kernel about a step. No CUDA header is needed.
#pragma once
#include <intrinsics.cuh>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr float LOG2_E = 1.4426950408889634f;

DEVICE float minus_infinity() { return __uint_as_float(0xff800000u); }

typedef float float32;

struct bfloat16 {
  unsigned short bits;
};

// E4M3, whose bits are those of a float scaled by 2^-120. Subnormals then need no case of their own.
struct float8_e4m3 {
  unsigned char bits;
};

DEVICE float widen(float value) { return value; }
DEVICE float widen(bfloat16 value) { return __uint_as_float((unsigned)value.bits << 16); }
DEVICE float widen(float8_e4m3 value) {
  return __uint_as_float((value.bits & 0x80u) << 24 | (value.bits & 0x7fu) << 20) * 0x1p120f;
}

DEVICE void store(float& to, float value) { to = value; }
DEVICE void store(bfloat16& to, float value) { to.bits = (unsigned short)pack_bfloat16(value, 0); }
DEVICE void store(float8_e4m3& to, float value) {
  unsigned magnitude = __float_as_uint(fminf(fabsf(value), 448.f) * 0x1p-120f);
  unsigned rounded = (magnitude + 0x7ffffu + (magnitude >> 20 & 1)) >> 20;
  to.bits = (unsigned char)((__float_as_uint(value) >> 24 & 0x80u) | rounded);
}

// Neighbours, aligned so that they move in the widest loads.
template <typename T, int COUNT>
struct alignas(sizeof(T) * COUNT < 16 ? 8 : 16) Run {
  T values[COUNT];
};

template <typename T>
using Eight = Run<T, 8>;

DEVICE float sigmoid(float logit) { return 1 / (1 + expf(-logit)); }
DEVICE float softplus(float logit) { return logit > 20 ? logit : log1pf(expf(logit)); }

struct Add {
  template <typename T>
  DEVICE T operator()(T a, T b) const { return a + b; }
};

struct Larger {
  DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Combines the values of each run of LANES lanes, and gives all of them the result.
template <int LANES = WARP, typename T, typename Combine>
DEVICE T across_lanes(T value, Combine combine) {
#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
  }
  return value;
}

// The same across the block, in a fixed order. Every thread must call it.
template <typename T, typename Combine>
DEVICE T across_block(T value, Combine combine) {
  __shared__ T of_warp[WARP];
  value = across_lanes(value, combine);
  __syncthreads();
  if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < blockDim.x / WARP; warp++) value = combine(value, of_warp[warp]);
  return value;
}

// One token of the step. A position of -1 makes the row inert: it reads and writes no page.
struct Row {
  int token;
  int position;
  int pages;  // Where its page table starts, in the step's array of tables.
  int state;
  int from;  // The positions of its span.
  int end;
};

// A score and its number as one value, never zero. The larger is the better, and of equal scores the lower number.
typedef unsigned long long Rank;

DEVICE Rank rank_of(float score, int number) {
  unsigned bits = score != score ? 0x7fffffffu : __float_as_uint(score + 0.f);  // Adding zero makes the two zeros one.
  return (Rank)(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | (unsigned)~number;
}

DEVICE int number_of(Rank rank) { return ~(int)rank; }

struct Better {
  DEVICE Rank operator()(Rank a, Rank b) const { return a > b ? a : b; }
};

// Rows that meet one matrix. For experts, they are a run of a list of pairs of a token and one of its experts.
struct Batch {
  int matrix, first, count;
};

// One of the splits of a row's keys. Those of a row are neighbours, and one that is not in use has none.
struct Piece {
  int row, split, splits;
};

struct Angle {
  float cosine, sine;
};

// Rounded to float, as it was when the models were trained; then reduced exactly, which spares cosf its slow path.
DEVICE Angle angle_at(int position, float frequency) {
  double turns = (position * frequency) * 0.15915494309189535;
  float half_turns = (float)(2 * (turns - rint(turns)));
  return {cospif(half_turns), sinpif(half_turns)};
}

// A finite stand-in for the peak of no scores, so that no difference of peaks is NaN.
constexpr float NO_PEAK = -1e30f;

#ifdef HEAD_SIZE
// Scores are kept in units of log 2, for exp2f.
DEVICE float score_scale() { return LOG2_E / sqrtf((float)HEAD_SIZE); }
#endif
