// What writes to a sparse cache: the window, and the compressors. A block for each row.
#include <sparse_kv.cuh>

constexpr int THREADS = 256;
constexpr int WIDEST = HEAD_SIZE > KEY_SIZE ? HEAD_SIZE : KEY_SIZE;

template <typename T>
DEVICE void turn(T* head_end, int pair, const Angle& angle) {
  T* values = head_end - ROPE_SIZE + 2 * pair;
  float first = widen(values[0]), second = widen(values[1]);
  store(values[0], first * angle.cosine - second * angle.sine);
  store(values[1], first * angle.sine + second * angle.cosine);
}

// `direction` is 1, or -1 to turn back.
KERNEL(THREADS)
rotate_heads(const Row* rows, ACTIVATION* values, int heads, int size, const float* frequencies, int direction) {
  constexpr int PAIRS = ROPE_SIZE / 2;
  __shared__ Angle angles[PAIRS];
  for (int pair = threadIdx.x; pair < PAIRS; pair += blockDim.x) {
    angles[pair] = angle_at(direction * rows[blockIdx.x].position, frequencies[pair]);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < heads * PAIRS; i += blockDim.x) {
    turn(values + ((long long)blockIdx.x * heads + i / PAIRS + 1) * size, i % PAIRS, angles[i % PAIRS]);
  }
}

// The step's own entries wait here, since a chunk's first queries need the part of the ring that its last will take.
KERNEL(THREADS) stage_entries(const ACTIVATION* entries, char* staged) {
  store_entry(entries + (long long)blockIdx.x * HEAD_SIZE, staged + (long long)blockIdx.x * ENTRY_BYTES);
}

KERNEL(THREADS) keep_window(const Row* rows, const char* staged, char* states) {
  Row row = rows[blockIdx.x];
  if (row.position < 0 || row.end - row.position > WINDOW) return;
  const long long* from = (const long long*)(staged + (long long)blockIdx.x * ENTRY_BYTES);
  for (int i = threadIdx.x; i < ENTRY_BYTES / 8; i += blockDim.x) {
    ((long long*)(states + window_offset(row, row.position)))[i] = from[i];
  }
}

// One channel's running softmax over the members of a block.
struct Pool {
  float peak, total, sum;
};

struct Track {
  int ratio, halves, width;

  DEVICE int padded() const { return (width + 31) / 32 * 32; }
  DEVICE int first_member(int block) const { return block > 0 ? (block + 1 - halves) * ratio : 0; }

  // Three planes, in the order of a Pool.
  DEVICE float* open_block(char* states, const Row& row, int block) const {
    return (float*)(states + (long long)row.state * STATE_BYTES) + block % halves * 3 * padded();
  }

  // Up to this row, going on from the window state if some members came in an earlier step.
  DEVICE Pool pool(const Row& row, int block, int channel, const float* in, const float* bias, char* states) const {
    Pool pool{NO_PEAK, 0, 0};
    int position = first_member(block);
    if (position < row.from) {
      const float* saved = open_block(states, row, block) + channel;
      pool = {saved[0], saved[padded()], saved[2 * padded()]};
      position = row.from;
    }
    for (; position <= row.position; position++) {
      int column = channel + (position / ratio == block ? (halves - 1) * width : 0);
      const float* value = in + ((long long)blockIdx.x - row.position + position) * 2 * halves * width + column;
      float gate = value[halves * width] + bias[position % ratio * halves * width + column];
      float peak = fmaxf(pool.peak, gate), fade = expf(pool.peak - peak), weight = expf(gate - peak);
      pool = {peak, pool.total * fade + weight, pool.sum * fade + weight * *value};
    }
    return pool;
  }
};

// Only the rows that end a block do anything.
KERNEL(THREADS)
close_blocks(const Row* rows, const float* in, const float* bias, int ratio, int halves, int width, char* states,
             const int* tables, char* pages, int keys, const float* norm, float epsilon, const float* frequencies) {
  __shared__ float values[WIDEST];
  Row row = rows[blockIdx.x];
  if (row.position < 0 || row.position % ratio != ratio - 1) return;
  Track track{ratio, halves, width};
  int block = row.position / ratio;
  float squares = 0;
  for (int channel = threadIdx.x; channel < width; channel += blockDim.x) {
    Pool pool = track.pool(row, block, channel, in, bias, states);
    values[channel] = pool.sum / pool.total;
    squares += values[channel] * values[channel];
  }
  float factor = 1 / sqrtf(across_block(squares, Add()) / width + epsilon);
  for (int channel = threadIdx.x; channel < width; channel += blockDim.x) values[channel] *= factor * norm[channel];
  __syncthreads();
  for (int pair = threadIdx.x; pair < ROPE_SIZE / 2; pair += blockDim.x) {
    turn(values + width, pair, angle_at(block * ratio, frequencies[pair]));
  }
  __syncthreads();
  Place place = place_of(tables + row.pages, ratio, block);
  if (keys) {
    store_key(values, pages, place);
  } else {
    store_entry(values, pages + place.entry());
  }
}

// Only the last row of each span does anything. It is a launch of its own, since an open block takes the place in the
// window state of one that has just been closed.
KERNEL(THREADS)
carry_blocks(const Row* rows, const float* in, const float* bias, int ratio, int halves, int width, char* states) {
  Row row = rows[blockIdx.x];
  if (row.position < 0 || row.position != row.end - 1) return;
  Track track{ratio, halves, width};
  for (int block = row.end / ratio; track.first_member(block) < row.end; block++) {
    float* saved = track.open_block(states, row, block);
    for (int channel = threadIdx.x; channel < width; channel += blockDim.x) {
      Pool pool = track.pool(row, block, channel, in, bias, states);
      saved[channel] = pool.peak;
      saved[track.padded() + channel] = pool.total;
      saved[2 * track.padded() + channel] = pool.sum;
    }
  }
}
