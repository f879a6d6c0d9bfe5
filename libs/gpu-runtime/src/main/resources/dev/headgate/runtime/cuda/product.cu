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

constexpr int TILE_THREADS = 256;
constexpr int STAGED_GROUPS = 4;

// For many rows. Grid: runs of outputs, batches, groups. A warp takes 32 outputs, and all share the batch's rows, which
// are copied into one half of shared memory while the other is in use. A quad's octets of eight rows are adjacent
// there, so loading them meets no bank twice.
KERNEL(TILE_THREADS)
multiply_tiles(const Batch* batches, const int* order, int rows, int share, const char* matrices, long long row_bytes,
               int outputs, int inputs, int, const ACTIVATION* in, OUTPUT* out) {
  static_assert(TILE_THREADS == TILE_ROWS * 4, "a thread copies one octet of each group");
  __shared__ Octet staged[2][STAGED_GROUPS][TILE_THREADS];
  Batch batch = own_batch(batches, rows);
  if (batch.count == 0) return;
  int lane = threadIdx.x % WARP, groups = (inputs + GROUP - 1) / GROUP;
  int output = blockIdx.x * TILE_THREADS + threadIdx.x / WARP * 32 + lane / 4;
  const char* matrix = matrices + (long long)batch.matrix * outputs * row_bytes;
  const ACTIVATION* copied = in + start_of(batch, order, min((int)threadIdx.x / 4, batch.count - 1), share, inputs);

  float sums[2][TILE_ROWS / 8][4] = {};
  for (int first = -STAGED_GROUPS, half = 1; first < groups; first += STAGED_GROUPS, half ^= 1) {
    await_copies();
    __syncthreads();
#pragma unroll
    for (int i = 0; i < STAGED_GROUPS; i++) {
      int k = (first + STAGED_GROUPS + i) * GROUP + lane % 4 * 8;
      if (k < inputs) {
        copy_async(&staged[half ^ 1][i][threadIdx.x], copied + k);
      } else {
        staged[half ^ 1][i][threadIdx.x] = {};
      }
    }
    if (first < 0 || output - lane / 4 >= outputs) continue;
#pragma unroll 1
    for (int i = 0; i < min(STAGED_GROUPS, groups - first); i++) {
      int k = (first + i) * GROUP + lane % 4 * 8;
      Octet weights[4];
#pragma unroll
      for (int w = 0; w < 4; w++) {
        Weights<WEIGHT> row{matrix + min(output + 8 * w, outputs - 1) * row_bytes, groups};
        weights[w] = k < inputs ? row.octet(k) : Octet{};
      }
#pragma unroll
      for (int n = 0; n < TILE_ROWS / 8; n++) {
        if (8 * n >= batch.count) continue;
        Octet column = staged[half][i][n * WARP + lane];
        multiply_octets(sums[0][n], weights[0], weights[1], column);
        multiply_octets(sums[1][n], weights[2], weights[3], column);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < TILE_ROWS / 4; i++) {
    int row = i / 2 * 8 + lane % 4 * 2 + i % 2;
    if (row >= batch.count) continue;
    OUTPUT* to = out + start_of(batch, order, row, 1, outputs) + output;
#pragma unroll
    for (int w = 0; w < 4; w++) {
      if (output + 8 * w < outputs) store(to[8 * w], sums[w / 2][i / 2][w % 2 * 2 + i % 2]);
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
