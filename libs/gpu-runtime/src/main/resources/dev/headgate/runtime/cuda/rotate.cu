// RoPE, fused with the write to the cache. A block for each row and KV head.
#include <paged_kv.cuh>

template <typename Out>
DEVICE void rotate_pair(const ACTIVATION* head, const ACTIVATION* angles, int half, int i, Out* out) {
  float low = widen(head[i]), high = widen(head[half + i]);
  float cosine = widen(angles[i]), sine = widen(angles[half + i]);
  store(out[i], low * cosine - high * sine);
  store(out[half + i], high * cosine + low * sine);
}

// Turns the first `2 * half` channels of each head. Without a pool, only the queries.
KERNEL(1024)
rotate_and_cache(const Row* rows, const int* tables, ACTIVATION* qkv, const ACTIVATION* all_angles, int half, CACHE* pool,
                 long long scratch, int layer) {
  int position = rows[blockIdx.x].position;
  if (position < 0) return;
  int kv_head = blockIdx.y;
  ACTIVATION* heads = qkv + (long long)blockIdx.x * QKV_WIDTH;
  const ACTIVATION* angles = all_angles + (long long)blockIdx.x * 2 * half;

  for (int i = threadIdx.x; i < GROUP * half; i += blockDim.x) {
    ACTIVATION* query = heads + (kv_head * GROUP + i / half) * HEAD_SIZE;
    rotate_pair(query, angles, half, i % half, query);
  }
  if (!pool) return;

  const ACTIVATION* key = heads + (QUERY_HEADS + kv_head) * HEAD_SIZE;
  const ACTIVATION* value = key + KV_HEADS * HEAD_SIZE;
  CACHE* cached = pool + key_offset(pages_of(rows, blockIdx.x, tables, scratch), kv_head, layer, position);
  for (int i = threadIdx.x; i < CHANNELS; i += blockDim.x) {
    if (i < half) rotate_pair(key, angles, half, i, cached);
    if (i >= 2 * half) store(cached[i], i < HEAD_SIZE ? widen(key[i]) : 0);
    store(cached[KEY_TO_VALUE + i], i < HEAD_SIZE ? widen(value[i]) : 0);
  }
}

// Moves the keys and values that waited in scratch, and that the window will still reach, into the ring.
KERNEL(1024) settle_window(const Row* rows, const int* tables, CACHE* pool, long long scratch, int layer) {
  Row row = rows[blockIdx.x];
  Pages pages = pages_of(rows, blockIdx.x, tables, scratch);
  int page = row.position / PAGE_TOKENS;
  if (page < pages.first_waiting || page + RING_PAGES <= (row.end - 1) / PAGE_TOKENS) return;
  const CACHE* from = pool + key_offset(pages, blockIdx.y, layer, row.position);
  CACHE* to = pool + kept_offset(pages, blockIdx.y, layer, row.position);
  for (int i = threadIdx.x; i < CHANNELS; i += blockDim.x) {
    to[i] = from[i];
    to[KEY_TO_VALUE + i] = from[KEY_TO_VALUE + i];
  }
}
