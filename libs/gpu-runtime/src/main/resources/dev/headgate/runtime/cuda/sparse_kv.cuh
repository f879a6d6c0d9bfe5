// Finds and encodes the entries and keys of a sparse cache. Needs ACTIVATION, ENTRY, KEY, HEAD_SIZE, ROPE_SIZE, KEY_SIZE,
// WINDOW, PAGE_TOKENS, PAGE_BYTES, STATE_BYTES and ENTRY_BYTES. A pointer to pages or window states already has its
// track's offset.
#pragma once
#include <octets.cuh>

constexpr int PADDED_HEAD = (HEAD_SIZE + 31) / 32 * 32;  // Channels past the size hold zero.
constexpr int PADDED_KEY = (KEY_SIZE + 31) / 32 * 32;

// An FP8 entry is its unrotated channels in whole groups, the rotated ones in bfloat16, then each group's scale.
constexpr bool PACKED_ENTRIES = sizeof(ENTRY) == 1;
constexpr int UNROTATED = HEAD_SIZE - ROPE_SIZE;
constexpr int SCALED = 64;
constexpr int ROTATED_AT = (UNROTATED + SCALED - 1) / SCALED * SCALED;
constexpr int SCALES_AT = ROTATED_AT + 2 * ROPE_SIZE;

// A page's FP8 keys are followed by a float32 scale for each.
constexpr bool SCALED_KEYS = sizeof(KEY) == 1;
constexpr float FLOAT8_MAX = 448;

DEVICE long long window_offset(const Row& row, int position) {
  return (long long)row.state * STATE_BYTES + position % WINDOW * ENTRY_BYTES;
}

// A block's page, its place among that page's blocks, and how many those are.
struct Place {
  long long page;
  int index, count;
  DEVICE long long entry() const { return page + index * ENTRY_BYTES; }
  DEVICE long long key() const { return page + index * PADDED_KEY * sizeof(KEY); }
  DEVICE long long key_scale() const { return page + count * PADDED_KEY + index * sizeof(float); }
};

DEVICE Place place_of(const int* table, int ratio, int block) {
  int count = PAGE_TOKENS / ratio;
  return {(long long)table[block / count] * PAGE_BYTES, block % count, count};
}

DEVICE float entry_value(const char* entry, int channel) {
  if (!PACKED_ENTRIES) return widen(((const ENTRY*)entry)[channel]);
  if (channel >= UNROTATED) return widen(((const bfloat16*)(entry + ROTATED_AT))[channel - UNROTATED]);
  return widen(((const float8_e4m3*)entry)[channel]) * power_of_two(entry[SCALES_AT + channel / SCALED]);
}

DEVICE Octet entry_octet(const char* entry, int channel) {
  if (!PACKED_ENTRIES) return channel < PADDED_HEAD ? octet_of((const ENTRY*)entry + channel) : Octet{};
  if (channel + 8 <= UNROTATED) {
    return octet_of((const float8_e4m3*)entry + channel, power_of_two(entry[SCALES_AT + channel / SCALED]));
  }
  Octet octet;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    int low = channel + 2 * i;
    octet.pairs[i] = low < HEAD_SIZE ? pack_bfloat16(entry_value(entry, low), entry_value(entry, low + 1)) : 0;
  }
  return octet;
}

template <typename T>
DEVICE float peak_of(const T* values, int count) {
  float peak = 0;
  for (int i = 0; i < count; i++) peak = fmaxf(peak, fabsf(widen(values[i])));
  return peak;
}

// By the whole block.
template <typename T>
DEVICE void store_entry(const T* values, char* entry) {
  for (int channel = threadIdx.x; channel < PADDED_HEAD; channel += blockDim.x) {
    float value = channel < HEAD_SIZE ? widen(values[channel]) : 0;
    if (!PACKED_ENTRIES) {
      store(((ENTRY*)entry)[channel], value);
    } else if (channel < UNROTATED) {
      // The least power of two that brings the group's peak within range.
      int first = channel / SCALED * SCALED;
      unsigned exponent = (__float_as_uint(peak_of(values + first, min(SCALED, UNROTATED - first)) / FLOAT8_MAX) + 0x7fffff) >> 23;
      exponent = exponent < 1 ? 1 : exponent > 253 ? 253 : exponent;
      store(((float8_e4m3*)entry)[channel], value * power_of_two(254 - exponent));
      if (channel == first) entry[SCALES_AT + channel / SCALED] = exponent;
    } else if (channel < HEAD_SIZE) {
      store(((bfloat16*)(entry + ROTATED_AT))[channel - UNROTATED], value);
    }
  }
}

// By the whole block.
DEVICE void store_key(const float* values, char* pages, const Place& place) {
  float scale = SCALED_KEYS ? fmaxf(peak_of(values, KEY_SIZE) / FLOAT8_MAX, 0x1p-126f) : 1;
  for (int channel = threadIdx.x; channel < PADDED_KEY; channel += blockDim.x) {
    store(((KEY*)(pages + place.key()))[channel], channel < KEY_SIZE ? values[channel] / scale : 0);
  }
  if (SCALED_KEYS && threadIdx.x == 0) *(float*)(pages + place.key_scale()) = scale;
}
