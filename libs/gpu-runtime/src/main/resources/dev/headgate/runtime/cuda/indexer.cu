// Scores a row's keys and keeps the best in one pass, so no score reaches global memory. Candidates gather in shared
// memory, and a radix select prunes them whenever it is nearly full. Also needs HEADS, TOP_K, SHARED_ROWS and
// TENSOR_CORES.
#include <sparse_kv.cuh>

constexpr int THREADS = 256;
constexpr int CAPACITY = (TOP_K + 2 * THREADS + THREADS - 1) / THREADS * THREADS;

struct Candidates {
  Rank ranks[CAPACITY];
  Rank floor;
  int count;
  int histogram[16];
};

// Rows that share their keys each have their own candidates, within the 48 KiB that a block may declare.
static_assert(SHARED_ROWS * sizeof(Candidates) <= 48 << 10, "too many rows share their keys");

// How many pieces' best one block merges.
constexpr int MERGED = 16;

DEVICE void clear(Candidates& all) {
  __syncthreads();
  if (threadIdx.x == 0) all.count = 0, all.floor = 1;
  __syncthreads();
}

// The least rank that is among the best TOP_K, or something between it and the next. Four bits at a time.
DEVICE Rank find_floor(Candidates& all, int count) {
  Rank prefix = 0;
  int wanted = TOP_K;
  for (int shift = 60; wanted > 0; shift -= 4) {
    __syncthreads();
    if (threadIdx.x < 16) all.histogram[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += THREADS) {
      if ((all.ranks[i] ^ prefix) >> shift < 16) atomicAdd(&all.histogram[all.ranks[i] >> shift & 15], 1);
    }
    __syncthreads();
    int digit = 15;
    for (; all.histogram[digit] < wanted; digit--) wanted -= all.histogram[digit];
    prefix |= (Rank)digit << shift;
    if (all.histogram[digit] == wanted) wanted = 0;
  }
  return prefix;
}

// Every thread calls this, with a rank of zero if it has none. It prunes once there are over `limit` candidates.
DEVICE void offer(Candidates& all, Rank rank, int limit = CAPACITY - THREADS) {
  if (rank >= all.floor) all.ranks[atomicAdd(&all.count, 1)] = rank;
  __syncthreads();
  int count = all.count;
  __syncthreads();
  if (count <= limit) return;
  Rank floor = find_floor(all, count);
  if (threadIdx.x == 0) all.count = 0, all.floor = floor;
  // Those kept so far never reach the ones that are still to be read.
  for (int first = 0; first < count; first += THREADS) {
    Rank own = first + threadIdx.x < count ? all.ranks[first + threadIdx.x] : 0;
    __syncthreads();
    if (own >= floor) all.ranks[atomicAdd(&all.count, 1)] = own;
  }
  __syncthreads();
}

// Ascending, so that attention adds entries in one order however the threads ran.
DEVICE void write_numbers(const Candidates& all, float* chosen) {
  for (int i = threadIdx.x; i < TOP_K; i += THREADS) {
    int number = number_of(all.ranks[i]), lower = 0;
    for (int other = 0; other < TOP_K; other++) lower += number_of(all.ranks[other]) < number;
    chosen[lower] = number;
  }
}

struct Keys {
  const char* pages;
  const int* table;
  int ratio, visible;
  DEVICE Place place(int key) const { return place_of(table, ratio, min(key, visible - 1)); }
  DEVICE const KEY* at(int key) const { return (const KEY*)(pages + place(key).key()); }
  DEVICE float scale(int key) const { return SCALED_KEYS ? *(const float*)(pages + place(key).key_scale()) : 1; }
};

#if TENSOR_CORES

// A warp holds 32 keys in registers while the heads go by, eight at a time. Each lane ends up with one key's score.
constexpr int RUNS = PADDED_KEY / 32;
typedef Octet Held[4][RUNS];

// Returns the key whose score this lane will get.
DEVICE int hold(const Keys& keys, int first, Held& held) {
  int lane = threadIdx.x % WARP;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    const KEY* values = keys.at(first + 8 * k + lane / 4);
#pragma unroll
    for (int run = 0; run < RUNS; run++) held[k][run] = octet_of(values + 32 * run + lane % 4 * 8);
  }
  return first + lane % 4 * 8 + lane / 4;
}

DEVICE float score(const Held& held, const ACTIVATION* queries, const float* weights) {
  int lane = threadIdx.x % WARP;
  float scores[4] = {};
#pragma unroll 1
  for (int head = 0; head < HEADS; head += 8) {
    float products[2][4] = {};
#pragma unroll
    for (int run = 0; run < RUNS; run++) {
      int channel = 32 * run + lane % 4 * 8;
      bool real = head + lane / 4 < HEADS && channel < KEY_SIZE;
      Octet query = real ? octet_of(queries + (head + lane / 4) * KEY_SIZE + channel) : Octet{};
      multiply_octets(products[0], held[0][run], held[1][run], query);
      multiply_octets(products[1], held[2][run], held[3][run], query);
    }
#pragma unroll
    for (int i = 0; i < 2; i++) {
      float weight = head + lane % 4 * 2 + i < HEADS ? weights[head + lane % 4 * 2 + i] : 0;
#pragma unroll
      for (int k = 0; k < 4; k++) scores[k] += weight * fmaxf(products[k / 2][k % 2 * 2 + i], 0);
    }
  }
  float own = 0;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    float total = across_lanes<4>(scores[k], Add());
    if (k == lane % 4) own = total;
  }
  return own;
}

#else

typedef const KEY* Held;

DEVICE int hold(const Keys& keys, int first, Held& held) {
  held = keys.at(first + threadIdx.x % WARP);
  return first + threadIdx.x % WARP;
}

DEVICE float score(Held values, const ACTIVATION* queries, const float* weights) {
  float total = 0;
#pragma unroll 1
  for (int head = 0; head < HEADS; head++) {
    float product = 0;
#pragma unroll 4
    for (int i = 0; i < KEY_SIZE; i++) product += widen(queries[head * KEY_SIZE + i]) * widen(values[i]);
    total += weights[head] * fmaxf(product, 0);
  }
  return total;
}

#endif

struct Indexer {
  const Row* rows;
  const int* tables;
  const ACTIVATION* queries;
  const float* weights;
  const char* pages;
  int ratio;

  DEVICE int visible(int row) const { return (rows[row].position + 1) / ratio; }

  // Leaves the best of one split's keys in the candidates of each of `count` consecutive rows of one span.
  DEVICE void select(int first_row, int count, int split, int splits, Candidates* all) const {
    Keys keys{pages, tables + rows[first_row].pages, ratio, visible(first_row + count - 1)};
    for (int i = 0; i < count; i++) clear(all[i]);
    for (int tile = split * THREADS; tile < keys.visible; tile += splits * THREADS) {
      int first = tile + threadIdx.x / WARP * WARP;
      Held held;
      int key = hold(keys, first, held);
      float scale = keys.scale(key);
#pragma unroll 1
      for (int i = 0; i < count; i++) {
        long long row = first_row + i;
        float unscaled = first < keys.visible ? score(held, queries + row * HEADS * KEY_SIZE, weights + row * HEADS) : 0;
        offer(all[i], key < visible(row) ? rank_of(unscaled * scale, key) : 0);
      }
    }
    for (int i = 0; i < count; i++) offer(all[i], 0, TOP_K);
  }
};

DEVICE void write_ranks(const Candidates& all, Rank* partial) {
  for (int i = threadIdx.x; i < TOP_K; i += THREADS) partial[i] = i < all.count ? all.ranks[i] : 0;
}

// For a step of many rows. Each block takes SHARED_ROWS of them, and those of one span share each read of their keys.
KERNEL(THREADS)
select_keys_together(const Row* rows, int row_count, const int* tables, const ACTIVATION* queries, const float* weights,
                     const char* pages, int ratio, float* chosen) {
  __shared__ Candidates all[SHARED_ROWS];
  Indexer indexer{rows, tables, queries, weights, pages, ratio};
  int end = min(row_count, ((int)blockIdx.x + 1) * SHARED_ROWS);
  for (int first = blockIdx.x * SHARED_ROWS, count; first < end; first += count) {
    count = 1;
    if (indexer.visible(first) <= TOP_K) continue;
    count = min(end - first, rows[first].end - rows[first].position);
    indexer.select(first, count, 0, 1, all);
    for (int i = 0; i < count; i++) write_numbers(all[i], chosen + (long long)(first + i) * TOP_K);
  }
}

// A block for each piece. One of several leaves its best in `partials`, padded with zeros.
KERNEL(THREADS)
select_keys(const Row* rows, const Piece* pieces, const int* tables, const ACTIVATION* queries, const float* weights,
            const char* pages, int ratio, Rank* partials, float* chosen) {
  __shared__ Candidates all;
  Indexer indexer{rows, tables, queries, weights, pages, ratio};
  auto [row, split, splits] = pieces[blockIdx.x];
  if (splits == 0 || indexer.visible(row) <= TOP_K) return;
  indexer.select(row, 1, split, splits, &all);
  if (splits == 1) return write_numbers(all, chosen + (long long)row * TOP_K);
  write_ranks(all, partials + blockIdx.x * TOP_K);
}

// One level of a tree: the first of each MERGED pieces that lie `apart` merges them, and the last merge of a row ends it.
KERNEL(THREADS) merge_keys(const Piece* pieces, int apart, Rank* partials, float* chosen) {
  __shared__ Candidates all;
  auto [row, split, splits] = pieces[blockIdx.x];
  if (splits <= apart || split % (MERGED * apart) != 0) return;
  clear(all);
  Rank* own = partials + blockIdx.x * TOP_K;
  int count = min(MERGED, (splits - split + apart - 1) / apart) * TOP_K;
  for (int first = 0; first < count; first += THREADS) {
    int i = first + threadIdx.x;
    offer(all, i < count ? own[i / TOP_K * apart * TOP_K + i % TOP_K] : 0);
  }
  offer(all, 0, TOP_K);
  if (splits <= MERGED * apart) return write_numbers(all, chosen + (long long)row * TOP_K);
  write_ranks(all, own);
}
