// Attention of one token over its window and its compressed entries, which are gathered wherever they lie. A block takes
// 16 heads, so an entry is read once for all of them. Scores are in units of log 2. Also needs HEADS and TENSOR_CORES.
#include <sparse_kv.cuh>

constexpr int THREADS = 128;
constexpr int TILE_HEADS = 16;
constexpr int TILE_ENTRIES = 32;

// A split leaves, for each head, its weighted sum, then its peak and its total weight.
constexpr int PARTIAL = HEAD_SIZE + 2;

// The entries that a row attends to: its window, oldest first, then the compressed ones.
struct Seen {
  Row row;
  const char *own_staged, *states, *pages;
  const int* table;
  const float* chosen;
  int ratio, window, count;

  DEVICE const char* at(int i) const {
    if (i >= window) return pages + place_of(table, ratio, chosen ? (int)chosen[i - window] : i - window).entry();
    int back = window - 1 - i;
    return row.position - back < row.from ? states + window_offset(row, row.position - back) : own_staged - back * ENTRY_BYTES;
  }
};

// `ratio` is zero for a layer that has only a window, and `chosen` null for one that sees all entries.
DEVICE Seen seen_by(long long index, const Row* rows, const int* tables, const char* staged, const char* states,
                    const char* pages, int ratio, const float* chosen, int top_k) {
  Row row = rows[index];
  int window = min(row.position + 1, WINDOW), visible = ratio ? (row.position + 1) / ratio : 0;
  bool choosing = chosen && visible > top_k;
  return {row,   staged + index * ENTRY_BYTES,
          states, pages,
          tables + row.pages, choosing ? chosen + index * top_k : nullptr,
          ratio, window,
          window + (choosing ? top_k : visible)};
}

#if TENSOR_CORES

// The sums of a wide head do not fit in one warp's registers, so each warp takes a slice of the channels, and the warps
// add up their parts of each score.
constexpr int SLICE = (HEAD_SIZE + 127) / 128 * 32;
constexpr int WARPS = (HEAD_SIZE + SLICE - 1) / SLICE;

// Eight more values a line put the eight lines of a matrix in different banks.
constexpr int SKEW = 8;

// Grid: pieces, tiles of heads. A block has WARPS warps.
KERNEL(THREADS)
attend_entries(const Row* rows, const Piece* pieces, const int* tables, const char* staged, const char* states,
               const char* pages, int ratio, const float* chosen, int top_k, const bfloat16* queries, const float* sinks,
               float* partials, bfloat16* out) {
  __shared__ __align__(16) bfloat16 lines[TILE_ENTRIES][WARPS * SLICE + SKEW];
  __shared__ float parts[WARPS][TILE_ENTRIES / 2][WARP];
  __shared__ const char* addresses[TILE_ENTRIES];
  auto [row, split, splits] = pieces[blockIdx.x];
  if (splits == 0) return;
  Seen seen = seen_by(row, rows, tables, staged, states, pages, ratio, chosen, top_k);

  // This thread's share of the fragments: columns `pair` and `pair + 1`, of two heads that are eight apart.
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, pair = lane % 4 * 2;
  int own_head = blockIdx.y * TILE_HEADS + lane / 4;
  unsigned query[SLICE / 16][4];
  float sum[SLICE / 8][4] = {}, peak[2], total[2];
#pragma unroll
  for (int q = 0; q < 2; q++) {
    int head = own_head + 8 * q;
    bool sunk = head < HEADS && split == 0;
    peak[q] = sunk ? fmaxf(sinks[head] * LOG2_E, NO_PEAK) : NO_PEAK;
    total[q] = sunk && pair == 0;
#pragma unroll
    for (int c = 0; c < SLICE / 8; c++) {
      int channel = warp * SLICE + 8 * c + pair;
      long long at = ((long long)row * HEADS + head) * HEAD_SIZE + channel;
      query[c / 2][c % 2 * 2 + q] = head < HEADS && channel < HEAD_SIZE ? *(const unsigned*)(queries + at) : 0;
    }
  }

  for (int first = split * TILE_ENTRIES; first < seen.count; first += splits * TILE_ENTRIES) {
    if (warp == 0) addresses[lane] = first + lane < seen.count ? seen.at(first + lane) : nullptr;
    __syncthreads();
#pragma unroll 2
    for (int i = threadIdx.x; i < TILE_ENTRIES * WARPS * SLICE / 8; i += WARPS * WARP) {
      int line = i / (WARPS * SLICE / 8), channel = i % (WARPS * SLICE / 8) * 8;
      if (sizeof(ENTRY) == sizeof(bfloat16) && addresses[line] && channel < PADDED_HEAD) {
        copy_async(&lines[line][channel], addresses[line] + channel * sizeof(bfloat16));
      } else {
        *(Octet*)&lines[line][channel] = addresses[line] ? entry_octet(addresses[line], channel) : Octet{};
      }
    }
    await_copies();
    __syncthreads();

#pragma unroll
    for (int k = 0; k < TILE_ENTRIES / 8; k++) {
      float part[4] = {};
#pragma unroll
      for (int c = 0; c < SLICE / 32; c++) {
        unsigned b[4];
        load_matrices(b, &lines[8 * k + lane % 8][warp * SLICE + 32 * c + lane / 8 * 8]);
        mma(part, query[2 * c], b[0], b[1]);
        mma(part, query[2 * c + 1], b[2], b[3]);
      }
#pragma unroll
      for (int i = 0; i < 4; i++) parts[warp][4 * k + i][lane] = part[i];
    }
    __syncthreads();

    unsigned weights[TILE_ENTRIES / 16][4];
#pragma unroll
    for (int q = 0; q < 2; q++) {
      float scores[TILE_ENTRIES / 4], new_peak = peak[q];
#pragma unroll
      for (int i = 0; i < TILE_ENTRIES / 4; i++) {
        float score = 0;
#pragma unroll
        for (int other = 0; other < WARPS; other++) score += parts[other][i / 2 * 4 + 2 * q + i % 2][lane];
        scores[i] = first + i / 2 * 8 + pair + i % 2 < seen.count ? score * score_scale() : minus_infinity();
        new_peak = fmaxf(new_peak, scores[i]);
      }
      new_peak = across_lanes<4>(new_peak, Larger());
      float fade = exp2f(peak[q] - new_peak);
      peak[q] = new_peak;
      total[q] *= fade;
#pragma unroll
      for (int i = 0; i < SLICE / 4; i++) sum[i / 2][2 * q + i % 2] *= fade;
#pragma unroll
      for (int k = 0; k < TILE_ENTRIES / 8; k++) {
        float low = exp2f(scores[2 * k] - new_peak), high = exp2f(scores[2 * k + 1] - new_peak);
        total[q] += low + high;
        weights[k / 2][k % 2 * 2 + q] = pack_bfloat16(low, high);
      }
    }
#pragma unroll
    for (int c = 0; c < SLICE / 8; c++) {
      unsigned b[4];
      load_matrices_transposed(b, &lines[lane][warp * SLICE + 8 * c]);
      mma(sum[c], weights[0], b[0], b[1]);
      mma(sum[c], weights[1], b[2], b[3]);
    }
  }

#pragma unroll
  for (int q = 0; q < 2; q++) {
    float whole = across_lanes<4>(total[q], Add());
    if (own_head + 8 * q >= HEADS) continue;
    long long head = (long long)row * HEADS + own_head + 8 * q;
    float* partial = partials + ((long long)blockIdx.x * HEADS + own_head + 8 * q) * PARTIAL;
    if (splits > 1 && warp == 0 && pair == 0) partial[HEAD_SIZE] = peak[q], partial[HEAD_SIZE + 1] = whole;
#pragma unroll
    for (int c = 0; c < SLICE / 8; c++) {
      int channel = warp * SLICE + 8 * c + pair;
      if (channel >= HEAD_SIZE) continue;
      if (splits > 1) {
        partial[channel] = sum[c][2 * q], partial[channel + 1] = sum[c][2 * q + 1];
      } else {
        *(unsigned*)(out + head * HEAD_SIZE + channel) = pack_bfloat16(sum[c][2 * q] / whole, sum[c][2 * q + 1] / whole);
      }
    }
  }
}

#else

// For float32, which tensor cores would round. The sums build up in `out`. Grid: pieces, tiles of heads.
// A row's first piece does all of its work.
KERNEL(THREADS)
attend_entries(const Row* rows, const Piece* pieces, const int* tables, const char* staged, const char* states,
               const char* pages, int ratio, const float* chosen, int top_k, const float* all_queries, const float* sinks,
               float*, float* all_out) {
  __shared__ float weights[TILE_HEADS][TILE_ENTRIES], fades[TILE_HEADS];
  __shared__ const char* addresses[TILE_ENTRIES];
  auto [row, split, splits] = pieces[blockIdx.x];
  if (splits == 0 || split > 0) return;
  Seen seen = seen_by(row, rows, tables, staged, states, pages, ratio, chosen, top_k);
  int first_head = blockIdx.y * TILE_HEADS, heads = min(TILE_HEADS, HEADS - first_head);
  const float* queries = all_queries + ((long long)row * HEADS + first_head) * HEAD_SIZE;
  float* out = all_out + ((long long)row * HEADS + first_head) * HEAD_SIZE;

  // Thread h keeps the softmax of head h.
  float peak = threadIdx.x < heads ? fmaxf(sinks[first_head + threadIdx.x] * LOG2_E, NO_PEAK) : 0, total = 1;
  for (int i = threadIdx.x; i < heads * HEAD_SIZE; i += blockDim.x) out[i] = 0;
  for (int first = 0; first < seen.count; first += TILE_ENTRIES) {
    int count = min(TILE_ENTRIES, seen.count - first);
    if (threadIdx.x < count) addresses[threadIdx.x] = seen.at(first + threadIdx.x);
    __syncthreads();
    for (int i = threadIdx.x; i < heads * count; i += blockDim.x) {
      float score = 0;
#pragma unroll 4
      for (int c = 0; c < HEAD_SIZE; c++) score += queries[i / count * HEAD_SIZE + c] * entry_value(addresses[i % count], c);
      weights[i / count][i % count] = score * score_scale();
    }
    __syncthreads();
    if (threadIdx.x < heads) {
      float* own = weights[threadIdx.x];
      float before = peak;
      for (int i = 0; i < count; i++) peak = fmaxf(peak, own[i]);
      total *= fades[threadIdx.x] = exp2f(before - peak);
      for (int i = 0; i < count; i++) total += own[i] = exp2f(own[i] - peak);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < heads * HEAD_SIZE; i += blockDim.x) {
      float sum = out[i] * fades[i / HEAD_SIZE];
      for (int e = 0; e < count; e++) sum += weights[i / HEAD_SIZE][e] * entry_value(addresses[e], i % HEAD_SIZE);
      out[i] = sum;
    }
    __syncthreads();
  }
  if (threadIdx.x < heads) fades[threadIdx.x] = 1 / total;
  __syncthreads();
  for (int i = threadIdx.x; i < heads * HEAD_SIZE; i += blockDim.x) out[i] *= fades[i / HEAD_SIZE];
}

#endif

// Grid: pieces, heads. A row's first piece merges them all.
KERNEL(THREADS) merge_entries(const Piece* pieces, const float* all_partials, ACTIVATION* out) {
  constexpr int STRIDE = HEADS * PARTIAL;
  auto [row, own_split, splits] = pieces[blockIdx.x];
  if (splits < 2 || own_split > 0) return;
  const float* partials = all_partials + (long long)blockIdx.x * STRIDE + blockIdx.y * PARTIAL;
  float peak = NO_PEAK;
  for (int split = 0; split < splits; split++) peak = fmaxf(peak, partials[split * STRIDE + HEAD_SIZE]);
  for (int channel = threadIdx.x; channel < HEAD_SIZE; channel += blockDim.x) {
    float sum = 0, total = 0;
    for (int split = 0; split < splits; split++) {
      const float* partial = partials + split * STRIDE;
      float fade = exp2f(partial[HEAD_SIZE] - peak);
      sum += fade * partial[channel];
      total += fade * partial[HEAD_SIZE + 1];
    }
    store(out[((long long)row * HEADS + blockIdx.y) * HEAD_SIZE + channel], sum / total);
  }
}
