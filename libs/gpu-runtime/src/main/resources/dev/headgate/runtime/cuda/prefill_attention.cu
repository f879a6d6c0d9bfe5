// Flash attention over pages, on tensor cores, for bfloat16 activations. A block takes 64 queries, which are pairs of
// a token and one of the query heads that share a KV head, so each key is read once for the whole group.
#include <paged_kv.cuh>

constexpr int THREADS = 128;
constexpr int TILE_QUERIES = 64;
constexpr int BLOCK_KEYS = CHANNELS <= 128 ? 64 : 32;

// The sums of a wide head do not fit in registers, so two or four blocks share its channels.
constexpr int OUT_CHANNELS = CHANNELS <= 128 ? CHANNELS : CHANNELS <= 256 ? CHANNELS / 2 : CHANNELS / 4;

// Eight more values a line put the eight lines of a matrix in different banks.
constexpr int SKEW = 8;

struct Tile {
  int first_row;  // Of the span.
  int tokens;     // In the span.
  int first_query;
};

DEVICE void stage_eight(bfloat16* to, const bfloat16* from) { copy_async(to, from); }

template <typename T>
DEVICE void stage_eight(bfloat16* to, const T* from) {
  Eight<T> stored = *(const Eight<T>*)from;
  Eight<bfloat16> rounded;
#pragma unroll
  for (int c = 0; c < 8; c++) store(rounded.values[c], widen(stored.values[c]));
  *(Eight<bfloat16>*)to = rounded;
}

// Starts loading the lines of positions from `first` on. Those from `end` on become zero, since a page may hold NaN
// there, which even a weight of zero would not cancel.
template <int WIDTH>
DEVICE void stage(bfloat16 (&lines)[BLOCK_KEYS][WIDTH + SKEW], const CACHE* pool, const Pages& pages, int layer, int first,
                  int end) {
#pragma unroll(CHANNELS <= 256 ? 2 : 1)
  for (int i = threadIdx.x; i < BLOCK_KEYS * WIDTH / 8; i += THREADS) {
    int line = i / (WIDTH / 8), channel = i % (WIDTH / 8) * 8;
    if (first + line < end) {
      stage_eight(&lines[line][channel], pool + key_offset(pages, blockIdx.y, layer, first + line) + channel);
    } else {
      *(Eight<bfloat16>*)&lines[line][channel] = {};
    }
  }
}

// Grid: tiles, KV heads, parts of a wide head. `sinks` may be null.
KERNEL(THREADS)
attend_tiles(const Row* rows, const Tile* tiles, const int* tables, const bfloat16* qkv, const CACHE* pool,
             long long scratch, int layer, const float* sinks, bfloat16* out) {
  __shared__ __align__(16) bfloat16 keys[BLOCK_KEYS][CHANNELS + SKEW];
  __shared__ __align__(16) bfloat16 values[BLOCK_KEYS][OUT_CHANNELS + SKEW];

  Tile tile = tiles[blockIdx.x];
  if (tile.first_query >= tile.tokens * GROUP) return;  // The tiles were cut for the model's largest group.
  int start = rows[tile.first_row].position;
  Pages pages = pages_of(rows, tile.first_row, tables, scratch);
  int begin = window_start(start + tile.first_query / GROUP);
  int end = start + min(tile.tokens, (tile.first_query + TILE_QUERIES - 1) / GROUP + 1);
  int first_channel = blockIdx.z * OUT_CHANNELS;
  stage<CHANNELS>(keys, pool, pages, layer, begin, end);

  // This thread's share of the fragments: columns `pair` and `pair + 1`, of two queries that are eight apart.
  int lane = threadIdx.x % WARP;
  int pair = lane % 4 * 2;
  int own_query = tile.first_query + threadIdx.x / WARP * 16 + lane / 4;
  int position[2];
  unsigned query[CHANNELS / 16][4];
#pragma unroll
  for (int q = 0; q < 2; q++) {
    int token = (own_query + 8 * q) / GROUP, head = blockIdx.y * GROUP + (own_query + 8 * q) % GROUP;
    position[q] = start + token;
    long long at = (long long)(tile.first_row + token) * QKV_WIDTH + head * HEAD_SIZE;
#pragma unroll
    for (int c = 0; c < CHANNELS / 8; c++) {
      bool real = token < tile.tokens && 8 * c + pair < HEAD_SIZE;
      query[c / 2][c % 2 * 2 + q] = real ? *(const unsigned*)(qkv + at + 8 * c + pair) : 0;
    }
  }

  float sum[OUT_CHANNELS / 8][4] = {};
  float peak[2] = {NO_PEAK, NO_PEAK};
  float total[2] = {};
  if (sinks) {
#pragma unroll
    for (int q = 0; q < 2; q++) {
      peak[q] = sinks[blockIdx.y * GROUP + (own_query + 8 * q) % GROUP] * LOG2_E;
      total[q] = pair == 0 ? 1 : 0;
    }
  }

  // Values load while the scores are computed, and the next keys while the values are summed.
  for (int first = begin; first < end; first += BLOCK_KEYS) {
    await_copies();
    __syncthreads();
    stage<OUT_CHANNELS>(values, pool + KEY_TO_VALUE + first_channel, pages, layer, first, end);

    float scores[BLOCK_KEYS / 8][4] = {};
#pragma unroll
    for (int c = 0; c < CHANNELS / 32; c++) {
#pragma unroll
      for (int k = 0; k < BLOCK_KEYS / 8; k++) {
        unsigned b[4];
        load_matrices(b, &keys[8 * k + lane % 8][32 * c + lane / 8 * 8]);
        mma(scores[k], query[2 * c], b[0], b[1]);
        mma(scores[k], query[2 * c + 1], b[2], b[3]);
      }
    }

    await_copies();
    __syncthreads();
    if (first + BLOCK_KEYS < end) stage<CHANNELS>(keys, pool, pages, layer, first + BLOCK_KEYS, end);

    unsigned weights[BLOCK_KEYS / 16][4];
#pragma unroll
    for (int q = 0; q < 2; q++) {
      float new_peak = peak[q];
#pragma unroll
      for (int k = 0; k < BLOCK_KEYS / 8; k++) {
#pragma unroll
        for (int i = 0; i < 2; i++) {
          float& score = scores[k][2 * q + i];
          int age = position[q] - (first + 8 * k + pair + i);
          score = age >= 0 && (!WINDOW || age < WINDOW) ? score * score_scale() : minus_infinity();
          new_peak = fmaxf(new_peak, score);
        }
      }
      new_peak = across_lanes<4>(new_peak, Larger());
      float fade = exp2f(peak[q] - new_peak);
      peak[q] = new_peak;
      total[q] *= fade;
#pragma unroll
      for (int c = 0; c < OUT_CHANNELS / 8; c++) {
        sum[c][2 * q] *= fade;
        sum[c][2 * q + 1] *= fade;
      }
#pragma unroll
      for (int k = 0; k < BLOCK_KEYS / 8; k++) {
        float low = exp2f(scores[k][2 * q] - new_peak), high = exp2f(scores[k][2 * q + 1] - new_peak);
        total[q] += low + high;
        weights[k / 2][k % 2 * 2 + q] = pack_bfloat16(low, high);
      }
    }

#pragma unroll
    for (int k = 0; k < BLOCK_KEYS / 32; k++) {
#pragma unroll
      for (int c = 0; c < OUT_CHANNELS / 8; c++) {
        unsigned b[4];
        load_matrices_transposed(b, &values[32 * k + lane][8 * c]);
        mma(sum[c], weights[2 * k], b[0], b[1]);
        mma(sum[c], weights[2 * k + 1], b[2], b[3]);
      }
    }
  }

  // Read again, since keeping them through the loop would spill registers for the widest heads.
  const volatile Tile& again = tiles[blockIdx.x];
  tile = {again.first_row, again.tokens, again.first_query};
  own_query = tile.first_query + threadIdx.x / WARP * 16 + lane / 4;
#pragma unroll
  for (int q = 0; q < 2; q++) {
    float factor = 1 / across_lanes<4>(total[q], Add());
    int token = (own_query + 8 * q) / GROUP, head = blockIdx.y * GROUP + (own_query + 8 * q) % GROUP;
    long long at = ((long long)(tile.first_row + token) * QUERY_HEADS + head) * HEAD_SIZE;
#pragma unroll
    for (int c = 0; c < OUT_CHANNELS / 8; c++) {
      int channel = first_channel + 8 * c + pair;
      if (token < tile.tokens && channel < HEAD_SIZE) {
        *(unsigned*)(out + at + channel) = pack_bfloat16(sum[c][2 * q] * factor, sum[c][2 * q + 1] * factor);
      }
    }
  }
}
