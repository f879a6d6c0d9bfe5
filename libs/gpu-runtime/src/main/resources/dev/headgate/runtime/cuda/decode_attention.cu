// Attention for rows that each have their own context, which is bound by reading the cache. A row's keys are split
// over several blocks by their number, so that all blocks have like work, and a second kernel merges the splits.
#include <paged_kv.cuh>

constexpr int THREADS = 128;

// A team of lanes takes one key at a time, and each lane this many of its channels.
constexpr int RUN = CHANNELS <= 256 ? 8 : 16;
constexpr int TEAM = CHANNELS <= 32 ? 4 : CHANNELS <= 64 ? 8 : CHANNELS <= 128 ? 16 : 32;
constexpr int TEAMS = THREADS / TEAM;

// Keys that each team has in flight.
constexpr int BATCH = sizeof(CACHE) == 4 || RUN > 8 ? 2 : 4;

// Query heads that share one read of the keys. The host sets HEAD_SETS, so that at most four do.
constexpr int HEADS = (GROUP + HEAD_SETS - 1) / HEAD_SETS;

// A split's result for one head: the weighted sum, then its peak score and total weight.
constexpr int PARTIAL_WIDTH = HEAD_SIZE + 2;

// Grid: pieces, KV heads times HEAD_SETS. A row's only piece writes `out`, and any other `partials`.
// `sinks` may be null.
KERNEL(THREADS)
attend_rows(const Row* rows, const Piece* pieces, const int* tables, const ACTIVATION* qkv, const CACHE* pool,
            long long scratch, int layer, const float* sinks, float* partials, ACTIVATION* out) {
  __shared__ float team_sums[TEAMS][HEADS][TEAM * RUN];
  __shared__ float team_peaks[TEAMS][HEADS];
  __shared__ float team_totals[TEAMS][HEADS];

  auto [row, split, splits] = pieces[blockIdx.x];
  if (splits == 0) return;
  int kv_head = blockIdx.y / HEAD_SETS;
  int first_head = kv_head * GROUP + blockIdx.y % HEAD_SETS * HEADS;
  int heads = min(HEADS, (kv_head + 1) * GROUP - first_head);
  int team = threadIdx.x / TEAM;
  int channel = threadIdx.x % TEAM * RUN;
  Pages pages = pages_of(rows, row, tables, scratch);

  int length = rows[row].position + 1;
  int start = window_start(length - 1);
  int split_keys = (length - start + splits * PAGE_TOKENS - 1) / (splits * PAGE_TOKENS) * PAGE_TOKENS;
  int begin = start + split * split_keys;
  int end = min(length, begin + split_keys);

  float query[HEADS][RUN], sum[HEADS][RUN], peak[HEADS], total[HEADS];
#pragma unroll
  for (int h = 0; h < HEADS; h++) {
    peak[h] = NO_PEAK;
    total[h] = 0;
#pragma unroll
    for (int c = 0; c < RUN; c++) {
      long long at = (long long)row * QKV_WIDTH + (first_head + h) * HEAD_SIZE + channel + c;
      query[h][c] = h < heads && channel + c < HEAD_SIZE ? widen(qkv[at]) * score_scale() : 0;
      sum[h][c] = 0;
    }
  }

  for (int first = begin; first < end; first += TEAMS * BATCH) {
    // Past the end a page may hold anything, NaN included, so it is never read.
    Run<CACHE, RUN> keys[BATCH] = {}, values[BATCH] = {};
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      int position = first + k * TEAMS + team;
      if (position < end && channel < CHANNELS) {
        const CACHE* key = pool + key_offset(pages, kv_head, layer, position) + channel;
        keys[k] = *(const Run<CACHE, RUN>*)key;
        values[k] = *(const Run<CACHE, RUN>*)(key + KEY_TO_VALUE);
      }
    }
#pragma unroll
    for (int h = 0; h < HEADS; h++) {
      float scores[BATCH];
      float new_peak = peak[h];
#pragma unroll
      for (int k = 0; k < BATCH; k++) {
        float dot = 0;
#pragma unroll
        for (int c = 0; c < RUN; c++) dot += query[h][c] * widen(keys[k].values[c]);
        dot = across_lanes<TEAM>(dot, Add());
        scores[k] = first + k * TEAMS + team < end ? dot : minus_infinity();
        new_peak = fmaxf(new_peak, scores[k]);
      }
      float fade = exp2f(peak[h] - new_peak);
      peak[h] = new_peak;
      total[h] *= fade;
#pragma unroll
      for (int c = 0; c < RUN; c++) sum[h][c] *= fade;
#pragma unroll
      for (int k = 0; k < BATCH; k++) {
        float weight = exp2f(scores[k] - new_peak);
        total[h] += weight;
#pragma unroll
        for (int c = 0; c < RUN; c++) sum[h][c] += weight * widen(values[k].values[c]);
      }
    }
  }

#pragma unroll
  for (int h = 0; h < HEADS; h++) {
#pragma unroll
    for (int c = 0; c < RUN; c++) team_sums[team][h][channel + c] = sum[h][c];
    if (channel == 0) {
      team_peaks[team][h] = peak[h];
      team_totals[team][h] = total[h];
    }
  }
  __syncthreads();

  for (int i = threadIdx.x; i < heads * HEAD_SIZE; i += THREADS) {
    int h = i / HEAD_SIZE, c = i % HEAD_SIZE;
    float block_peak = NO_PEAK, block_total = 0, block_sum = 0;
    for (int t = 0; t < TEAMS; t++) block_peak = fmaxf(block_peak, team_peaks[t][h]);
    if (sinks && split == 0) {
      float sink = sinks[first_head + h] * LOG2_E;
      block_peak = fmaxf(block_peak, sink);
      block_total = exp2f(sink - block_peak);
    }
    for (int t = 0; t < TEAMS; t++) {
      float fade = exp2f(team_peaks[t][h] - block_peak);
      block_total += fade * team_totals[t][h];
      block_sum += fade * team_sums[t][h][c];
    }
    if (splits == 1) {
      store(out[((long long)row * QUERY_HEADS + first_head) * HEAD_SIZE + i], length ? block_sum / block_total : 0);
    } else {
      long long slot = (long long)blockIdx.x * QUERY_HEADS + first_head + h;
      float* partial = partials + slot * PARTIAL_WIDTH;
      partial[c] = block_sum;
      if (c == 0) {
        partial[HEAD_SIZE] = block_peak;
        partial[HEAD_SIZE + 1] = block_total;
      }
    }
  }
}

// Grid: pieces, query heads. A row's first piece merges them all, with a thread for each channel.
KERNEL(CHANNELS) merge_splits(const Piece* pieces, const float* partials, ACTIVATION* out) {
  constexpr int STRIDE = QUERY_HEADS * PARTIAL_WIDTH;
  auto [row, split, splits] = pieces[blockIdx.x];
  if (splits < 2 || split > 0 || threadIdx.x >= HEAD_SIZE) return;
  int head = blockIdx.y;
  const float* first = partials + (long long)blockIdx.x * STRIDE + head * PARTIAL_WIDTH;
  float peak = NO_PEAK, total = 0, sum = 0;
  for (int s = 0; s < splits; s++) peak = fmaxf(peak, first[s * STRIDE + HEAD_SIZE]);
  for (int s = 0; s < splits; s++) {
    const float* partial = first + s * STRIDE;
    float fade = exp2f(partial[HEAD_SIZE] - peak);
    total += fade * partial[HEAD_SIZE + 1];
    sum += fade * partial[threadIdx.x];
  }
  store(out[((long long)row * QUERY_HEADS + head) * HEAD_SIZE + threadIdx.x], total == 0 ? 0 : sum / total);
}
