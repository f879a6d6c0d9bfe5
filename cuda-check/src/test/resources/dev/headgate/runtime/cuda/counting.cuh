// Counts the device memory that kernels touch. g++'s kernel sanitizer calls a hook before each access, and these are
// the hooks. CountingCuda.java owns the tally.
#pragma once
#include <stdint.h>

#define UNCOUNTED __attribute__((no_sanitize_address))

namespace counting {

constexpr uint64_t SECTOR = 32;

static struct Tally {
  uint64_t base, bytes;
  uint32_t* stamps;  // For each sector, the last block that read it and the last that wrote it.
  uint64_t first_stamp, stamp;
  uint64_t from, to;  // The blocks to run, along the grid's first dimension.
  uint64_t moved, loaded, requested, busiest, working_blocks;
}* tally;

static uint64_t loaded_before;

UNCOUNTED static inline void touch(uint64_t address, uint64_t size, int written) {
  uint64_t offset = address - tally->base;
  if (offset >= tally->bytes) return;
  tally->requested += size;
  for (uint64_t sector = offset / SECTOR; sector <= (offset + size - 1) / SECTOR; sector++) {
    uint32_t& last = tally->stamps[2 * sector + written];
    if (last == tally->stamp) continue;
    tally->moved += last < tally->first_stamp ? SECTOR : 0;
    tally->loaded += SECTOR;
    last = tally->stamp;
  }
}

UNCOUNTED static bool begin_block(unsigned x) {
  tally->stamp++;
  loaded_before = tally->loaded;
  return x >= tally->from && x < tally->to;
}

// A block that only looks up whether it has work does not count as one.
UNCOUNTED static void end_block() {
  uint64_t own = tally->loaded - loaded_before;
  tally->working_blocks += own > 4 * SECTOR;
  if (own > tally->busiest) tally->busiest = own;
}

// In place of a product on the tensor cores, so that scores differ.
UNCOUNTED static float noise() {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (int32_t)state * 0x1p-31f;
}

}  // namespace counting

#define HOOK extern "C" UNCOUNTED __attribute__((visibility("hidden"), used)) void
#define HOOKS(size)                                                                   \
  HOOK __asan_load##size##_noabort(uint64_t at) { counting::touch(at, size, false); } \
  HOOK __asan_store##size##_noabort(uint64_t at) { counting::touch(at, size, true); }
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
HOOK __asan_loadN_noabort(uint64_t at, uint64_t size) { counting::touch(at, size, false); }
HOOK __asan_storeN_noabort(uint64_t at, uint64_t size) { counting::touch(at, size, true); }
HOOK __asan_handle_no_return() {}

extern "C" UNCOUNTED int launch_counting_into(const unsigned*, const uint64_t* slots) {
  counting::tally = (counting::Tally*)slots[0];
  return 0;
}
