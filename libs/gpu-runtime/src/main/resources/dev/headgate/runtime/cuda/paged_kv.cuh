// Finds keys and values. Needs ACTIVATION, CACHE, HEAD_SIZE, LAYERS, KV_HEADS and GROUP (query heads per KV head),
// WINDOW (zero for none) and RING_PAGES (zero unless the cache is a ring in each sequence's state).
#pragma once
#include <common.cuh>

constexpr int PAGE_TOKENS = 32;
constexpr int CHANNELS = (HEAD_SIZE + 31) / 32 * 32;  // Those past HEAD_SIZE hold zero.
constexpr int QUERY_HEADS = KV_HEADS * GROUP;
constexpr int QKV_WIDTH = (QUERY_HEADS + 2 * KV_HEADS) * HEAD_SIZE;

// A page is [KV head][layer][keys, values][token][channel].
constexpr int KEY_TO_VALUE = PAGE_TOKENS * CHANNELS;

// Those of one span. A ring is [KV head][page][layer], and the pages that wait in scratch are [page][KV head].
struct Pages {
  const int* table;
  int state;
  int first_waiting;
  long long waiting;
};

// `scratch` counts from the pool, as all offsets do.
DEVICE Pages pages_of(const Row* rows, int index, const int* tables, long long scratch) {
  Row row = rows[index];
  int first_row = index - (row.position - row.from);
  return {tables + row.pages, row.state, row.from / PAGE_TOKENS + DIRECT_PAGES,
          scratch + (long long)(first_row / PAGE_TOKENS) * KV_HEADS * 2 * KEY_TO_VALUE};
}

// Where a key is kept from step to step.
DEVICE long long kept_offset(const Pages& pages, int kv_head, int layer, int position) {
#if RING_PAGES
  long long slot = ((long long)pages.state * KV_HEADS + kv_head) * RING_PAGES + position / PAGE_TOKENS % RING_PAGES;
#else
  long long slot = (long long)pages.table[position / PAGE_TOKENS] * KV_HEADS + kv_head;
#endif
  return (slot * LAYERS + layer) * 2 * KEY_TO_VALUE + position % PAGE_TOKENS * CHANNELS;
}

DEVICE long long key_offset(const Pages& pages, int kv_head, int layer, int position) {
#if RING_PAGES
  long long waiting = position / PAGE_TOKENS - pages.first_waiting;
  if (waiting >= 0) {
    return pages.waiting + (waiting * KV_HEADS + kv_head) * 2 * KEY_TO_VALUE + position % PAGE_TOKENS * CHANNELS;
  }
#endif
  return kept_offset(pages, kv_head, layer, position);
}

// The first position that a query sees.
DEVICE int window_start(int position) { return WINDOW && position >= WINDOW ? position + 1 - WINDOW : 0; }
