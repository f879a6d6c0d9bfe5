// Moves and checks the blocks of a pool, whose offsets and sizes are multiples of 16 bytes.
#include <common.cuh>

typedef Eight<bfloat16> Sixteen;

// Grid: blocks, parts of a block. `packed` holds the blocks one after another, and may be pinned host memory.
KERNEL(1024) gather_blocks(const Sixteen* pool, const long long* offsets, long long block_bytes, Sixteen* packed) {
  long long units = block_bytes / 16;
  const Sixteen* block = pool + offsets[blockIdx.x] / 16;
  for (long long i = blockIdx.y * blockDim.x + threadIdx.x; i < units; i += gridDim.y * blockDim.x) {
    packed[blockIdx.x * units + i] = block[i];
  }
}

KERNEL(1024) scatter_blocks(Sixteen* pool, const long long* offsets, long long block_bytes, const Sixteen* packed) {
  long long units = block_bytes / 16;
  Sixteen* block = pool + offsets[blockIdx.x] / 16;
  for (long long i = blockIdx.y * blockDim.x + threadIdx.x; i < units; i += gridDim.y * blockDim.x) {
    block[i] = packed[blockIdx.x * units + i];
  }
}

// CRC-32C works on polynomials over GF(2), with x^0 in the top bit.
constexpr unsigned POLYNOMIAL = 0x82f63b78u;
constexpr unsigned ONE = 1u << 31, X_TO_THE_8 = ONE >> 8;

constexpr DEVICE unsigned times_x(unsigned a) { return a >> 1 ^ (a & 1 ? POLYNOMIAL : 0); }

constexpr DEVICE unsigned times(unsigned a, unsigned b) {
  unsigned product = 0;
  for (; a != 0; a <<= 1, b = times_x(b)) {
    if (a >> 31) product ^= b;
  }
  return product;
}

// The remainder after `bytes` more bytes of zero.
constexpr DEVICE unsigned advanced(unsigned remainder, long long bytes) {
  for (unsigned power = X_TO_THE_8; bytes != 0; bytes >>= 1, power = times(power, power)) {
    if (bytes & 1) remainder = times(remainder, power);
  }
  return remainder;
}

struct Xor {
  DEVICE unsigned operator()(unsigned a, unsigned b) const { return a ^ b; }
};

constexpr int CHECKSUM_THREADS = 256;

// Part of a range, and how many of the range's bytes lie on either side of it.
struct Stretch {
  long long offset, bytes, before, after;
};

struct alignas(16) Words {
  unsigned values[4];
};

// A block for each stretch. The CRC is linear, so a range's is the XOR of its stretches' shares, and those of their
// threads'. Neighbouring threads read neighbouring words, counted from the end so that all stop in the same round.
KERNEL(CHECKSUM_THREADS) checksum_ranges(const Words* pool, const Stretch* stretches, unsigned* shares) {
  constexpr unsigned PAST_A_WORD = advanced(ONE, 4), PAST_A_ROUND = advanced(ONE, CHECKSUM_THREADS * sizeof(Words));
  __shared__ unsigned past_a_round[4][256];
  for (int i = 0; i < 4; i++) past_a_round[i][threadIdx.x] = times(threadIdx.x << 8 * i, PAST_A_ROUND);
  __syncthreads();

  Stretch stretch = stretches[blockIdx.x];
  const Words* words = pool + stretch.offset / sizeof(Words);
  int count = stretch.bytes / sizeof(Words);
  Words sums = {};
#pragma unroll 4
  for (int i = (count + threadIdx.x) % CHECKSUM_THREADS; i < count; i += CHECKSUM_THREADS) {
    Words next = words[i];
    if (i == 0 && stretch.before == 0) next.values[0] = ~next.values[0];
#pragma unroll
    for (int w = 0; w < 4; w++) {
      unsigned sum = sums.values[w];
      sums.values[w] = next.values[w] ^ past_a_round[0][sum & 255] ^ past_a_round[1][sum >> 8 & 255] ^
                       past_a_round[2][sum >> 16 & 255] ^ past_a_round[3][sum >> 24];
    }
  }
  unsigned share = 0;
#pragma unroll
  for (int w = 0; w < 4; w++) share = times(share ^ sums.values[w], PAST_A_WORD);
  share = across_block(advanced(share, (CHECKSUM_THREADS - 1 - threadIdx.x) * sizeof(Words)), Xor());
  if (threadIdx.x == 0) shares[blockIdx.x] = stretch.after == 0 ? ~share : advanced(share, stretch.after);
}
