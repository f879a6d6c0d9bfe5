// A gated delta net, token by token. The block of a span's first row works through the whole span, and the others leave.
// Needs ACTIVATION, LAYERS, KEY_HEADS, VALUE_HEADS, KEY_SIZE, VALUE_SIZE, TAPS and TILED.
#include <common.cuh>

constexpr int GROUP = VALUE_HEADS / KEY_HEADS;
constexpr int KEY_WIDTH = KEY_HEADS * KEY_SIZE;
constexpr int VALUE_WIDTH = VALUE_HEADS * VALUE_SIZE;
constexpr int MIXED_WIDTH = 2 * KEY_WIDTH + 2 * VALUE_WIDTH;  // Queries, keys, values, gates.
constexpr int HEAD_CHANNELS = 2 * KEY_SIZE + GROUP * VALUE_SIZE;

// One key head's state in one layer is [tap][channel] of past inputs, then [member][key channel][value channel].
constexpr int HISTORY = (TAPS - 1) * HEAD_CHANNELS;
constexpr int MATRIX = KEY_SIZE * VALUE_SIZE;

DEVICE float* state_of(float* states, const Row& row, int key_head, int layer) {
  return states + (((long long)row.state * KEY_HEADS + key_head) * LAYERS + layer) * (HISTORY + GROUP * MATRIX);
}

DEVICE int value_head_of(int key_head, int member) {
  return TILED ? member * KEY_HEADS + key_head : key_head * GROUP + member;
}

// A causal convolution and SiLU, in place. Grid: rows, key heads.
KERNEL(256) convolve(const Row* rows, ACTIVATION* mixed, const float* weights, float* states, int layer) {
  Row row = rows[blockIdx.x];
  if (row.position != row.from) return;
  float* history = state_of(states, row, blockIdx.y, layer);
  for (int channel = threadIdx.x; channel < HEAD_CHANNELS; channel += blockDim.x) {
    int value = channel - 2 * KEY_SIZE;
    int column = value < 0 ? channel / KEY_SIZE * KEY_WIDTH + blockIdx.y * KEY_SIZE + channel % KEY_SIZE
                           : 2 * KEY_WIDTH + value_head_of(blockIdx.y, value / VALUE_SIZE) * VALUE_SIZE + value % VALUE_SIZE;
    float recent[TAPS], taps[TAPS];
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) {
      taps[tap] = weights[column * TAPS + tap];
      recent[tap] = tap > 0 && row.from > 0 ? history[(tap - 1) * HEAD_CHANNELS + channel] : 0;
    }
    for (int token = 0; token < row.end - row.from; token++) {
      ACTIVATION& own = mixed[(long long)(blockIdx.x + token) * MIXED_WIDTH + column];
      float sum = 0;
#pragma unroll
      for (int tap = 0; tap < TAPS; tap++) {
        recent[tap] = tap + 1 < TAPS ? recent[(tap + 1) % TAPS] : widen(own);
        sum += recent[tap] * taps[tap];
      }
      store(own, sum * sigmoid(sum));
    }
#pragma unroll
    for (int tap = 1; tap < TAPS; tap++) history[(tap - 1) * HEAD_CHANNELS + channel] = recent[tap];
  }
}

// Grid: rows, key heads, their value heads. Each thread keeps one column of the matrix in registers.
KERNEL(VALUE_SIZE)
apply_delta_rule(const Row* rows, const ACTIVATION* mixed, const ACTIVATION* all_rates, const float* decay_scales,
                 const float* decay_biases, float epsilon, float* states, int layer, ACTIVATION* out) {
  __shared__ float query[KEY_SIZE];
  __shared__ float key[KEY_SIZE];
  Row row = rows[blockIdx.x];
  if (row.position != row.from) return;
  int head = value_head_of(blockIdx.y, blockIdx.z);
  int own = head * VALUE_SIZE + threadIdx.x;
  float* kept = state_of(states, row, blockIdx.y, layer) + HISTORY + blockIdx.z * MATRIX + threadIdx.x;
  float column[KEY_SIZE];
#pragma unroll
  for (int i = 0; i < KEY_SIZE; i++) column[i] = row.from > 0 ? kept[i * VALUE_SIZE] : 0;

  for (long long token = blockIdx.x; token < blockIdx.x + row.end - row.from; token++) {
    const ACTIVATION* in = mixed + token * MIXED_WIDTH;
    const ACTIVATION* rates = all_rates + token * 2 * VALUE_HEADS;
    float query_squares = 0, key_squares = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < KEY_SIZE; i += VALUE_SIZE) {
      query[i] = widen(in[blockIdx.y * KEY_SIZE + i]);
      key[i] = widen(in[KEY_WIDTH + blockIdx.y * KEY_SIZE + i]);
      query_squares += query[i] * query[i];
      key_squares += key[i] * key[i];
    }
    float query_factor = 1 / sqrtf((across_block(query_squares, Add()) + epsilon) * KEY_SIZE);
    float key_factor = 1 / sqrtf(across_block(key_squares, Add()) + epsilon);
    float keeps = expf(decay_scales[head] * softplus(widen(rates[VALUE_HEADS + head]) + decay_biases[head]));

    float recalled = 0, output = 0;
#pragma unroll
    for (int i = 0; i < KEY_SIZE; i++) recalled += column[i] * key[i];
    float change = (widen(in[2 * KEY_WIDTH + own]) - recalled * key_factor * keeps) * sigmoid(widen(rates[head])) * key_factor;
    __syncthreads();  // Or the compiler would keep the whole key in registers too.
#pragma unroll
    for (int i = 0; i < KEY_SIZE; i++) {
      column[i] = column[i] * keeps + key[i] * change;
      output += column[i] * query[i];
    }
    out[token * 2 * VALUE_WIDTH + own] = in[2 * KEY_WIDTH + VALUE_WIDTH + own];
    store(out[(token * 2 + 1) * VALUE_WIDTH + own], output * query_factor);
  }
#pragma unroll
  for (int i = 0; i < KEY_SIZE; i++) kept[i * VALUE_SIZE] = column[i];
}
