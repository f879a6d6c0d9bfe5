// The products that cuBLAS cannot do: with packed weights, which are expanded in registers, and with a matrix for each
// group of columns or each expert. Needs ACTIVATION, OUTPUT, WEIGHT, and TENSOR_CORES for inputs in whole octets.
#include <octets.cuh>

constexpr int THREADS = 128;
constexpr int TILE_ROWS = 64;
constexpr int GROUP = 32;

// Packed rows are their values, in whole groups, then a scale for each group.
struct float8 {};
struct scaled_float8 {};
struct float4_e2m1 {};

// Its bits are those of a float scaled by 2^-126.
DEVICE float widen_e2m1(unsigned nibble) { return __uint_as_float((nibble & 8) << 28 | (nibble & 7) << 22) * 0x1p126f; }

template <typename T>
struct Weights {
  const char* row;
  int groups;
  DEVICE float at(int k) const { return widen(((const T*)row)[k]); }
  DEVICE Octet octet(int k) const { return octet_of((const T*)row + k); }
};

template <>
struct Weights<float8> {
  const char* row;
  int groups;
  DEVICE float scale(int k) const { return power_of_two(row[groups * GROUP + k / GROUP]); }
  DEVICE float at(int k) const { return widen(((const float8_e4m3*)row)[k]) * scale(k); }
  DEVICE Octet octet(int k) const { return octet_of((const float8_e4m3*)row + k, scale(k)); }
};

template <>
struct Weights<scaled_float8> {
  const char* row;
  int groups;
  DEVICE float scale(int k) const { return ((const float*)(row + groups * GROUP))[k / GROUP]; }
  DEVICE float at(int k) const { return widen(((const float8_e4m3*)row)[k]) * scale(k); }
  DEVICE Octet octet(int k) const { return octet_of((const float8_e4m3*)row + k, scale(k)); }
};

template <>
struct Weights<float4_e2m1> {
  const char* row;
  int groups;
  DEVICE float scale(int k) const { return power_of_two(row[groups * GROUP / 2 + k / GROUP]); }
  DEVICE float at(int k) const { return widen_e2m1((unsigned char)row[k / 2] >> k % 2 * 4) * scale(k); }
  DEVICE Octet octet(int k) const {
    unsigned word = *(const unsigned*)(row + k / 2);
    float factor = scale(k);
    Octet octet;
#pragma unroll
    for (int i = 0; i < 4; i++) {
      octet.pairs[i] = pack_bfloat16(widen_e2m1(word >> 8 * i) * factor, widen_e2m1(word >> (8 * i + 4)) * factor);
    }
    return octet;
  }
};

// Writes a matrix out plainly, for cuBLAS. Grid: outputs.
KERNEL(THREADS) expand(const char* matrix, long long row_bytes, int inputs, ACTIVATION* out) {
  Weights<WEIGHT> weights{matrix + blockIdx.x * row_bytes, (inputs + GROUP - 1) / GROUP};
  ACTIVATION* row = out + (long long)blockIdx.x * inputs;
#pragma unroll 8
  for (int k = threadIdx.x; k < inputs; k += THREADS) store(row[k], weights.at(k));
}

DEVICE Batch own_batch(const Batch* batches, int rows) {
  int first = blockIdx.y * TILE_ROWS;
  return batches ? batches[blockIdx.y] : Batch{(int)blockIdx.z, first, min(TILE_ROWS, rows - first)};
}

// Where row `i` of a batch starts, among rows of `width` values for each group, each of which serves `share` pairs.
DEVICE long long start_of(const Batch& batch, const int* order, int i, int share, int width) {
  int row = order ? order[batch.first + i] / share : batch.first + i;
  return ((long long)row * gridDim.z + blockIdx.z) * width;
}

#if TENSOR_CORES

// Grid: runs of outputs, batches, groups. A warp takes 16 outputs. With `split`, which fills the card when rows are few,
// the block's warps take the same ones and share the inputs.
KERNEL(THREADS)
multiply(const Batch* batches, const int* order, int rows, int share, const char* matrices, long long row_bytes,
         int outputs, int inputs, int split, const ACTIVATION* in, OUTPUT* out) {
  constexpr int WARPS = THREADS / WARP;
  __shared__ float parts[WARPS][4][WARP];
  Batch batch = own_batch(batches, rows);
  if (batch.count == 0) return;
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  int output = (split ? blockIdx.x : blockIdx.x * WARPS + warp) * 16 + lane / 4;
  if (output - lane / 4 >= outputs) return;

  int groups = (inputs + GROUP - 1) / GROUP;
  const char* matrix = matrices + (long long)batch.matrix * outputs * row_bytes;
  Weights<WEIGHT> top{matrix + min(output, outputs - 1) * row_bytes, groups};
  Weights<WEIGHT> bottom{matrix + min(output + 8, outputs - 1) * row_bytes, groups};
  const ACTIVATION* columns[TILE_ROWS / 8];
#pragma unroll
  for (int n = 0; n < TILE_ROWS / 8; n++) {
    columns[n] = in + start_of(batch, order, min(8 * n + lane / 4, batch.count - 1), share, inputs);
  }

  float sums[TILE_ROWS / 8][4] = {};
#pragma unroll 4
  for (int group = split ? warp : 0; group < groups; group += split ? WARPS : 1) {
    int k = group * GROUP + lane % 4 * 8;
    Octet above = k < inputs ? top.octet(k) : Octet{}, below = k < inputs ? bottom.octet(k) : Octet{};
#pragma unroll
    for (int n = 0; n < TILE_ROWS / 8; n++) {
      if (8 * n < batch.count) multiply_octets(sums[n], above, below, k < inputs ? octet_of(columns[n] + k) : Octet{});
    }
  }

#pragma unroll
  for (int n = 0; n < TILE_ROWS / 8; n++) {
    if (8 * n >= batch.count) break;
    if (split) {
      __syncthreads();
#pragma unroll
      for (int i = 0; i < 4; i++) parts[warp][i][lane] = sums[n][i];
      __syncthreads();
      if (warp > 0) continue;
#pragma unroll
      for (int i = 0; i < 4; i++) {
        for (int other = 1; other < WARPS; other++) sums[n][i] += parts[other][i][lane];
      }
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
      int row = 8 * n + lane % 4 * 2 + i % 2, column = output + i / 2 * 8;
      if (row < batch.count && column < outputs) store(out[start_of(batch, order, row, 1, outputs) + column], sums[n][i]);
    }
  }
}

#else

// A thread for each output.
KERNEL(THREADS)
multiply(const Batch* batches, const int* order, int rows, int share, const char* matrices, long long row_bytes,
         int outputs, int inputs, int, const ACTIVATION* in, OUTPUT* out) {
  Batch batch = own_batch(batches, rows);
  int output = blockIdx.x * THREADS + threadIdx.x;
  if (batch.count == 0 || output >= outputs) return;
  Weights<WEIGHT> weights{matrices + ((long long)batch.matrix * outputs + output) * row_bytes, (inputs + GROUP - 1) / GROUP};
  for (int i = 0; i < batch.count; i++) {
    const ACTIVATION* row = in + start_of(batch, order, i, share, inputs);
    float sum = 0;
    for (int k = 0; k < inputs; k++) sum += weights.at(k) * widen(row[k]);
    store(out[start_of(batch, order, i, 1, outputs) + output], sum);
  }
}

#endif
