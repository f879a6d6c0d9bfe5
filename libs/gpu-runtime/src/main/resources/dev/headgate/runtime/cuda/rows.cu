// Work on one row at a time, with a block for each row. Needs ACTIVATION.
#include <common.cuh>

// The table holds `count` tokens from `first` on. The others are zero here, and come from other ranks.
KERNEL(1024) embed(const Row* rows, const ACTIVATION* table, int first, int count, int width, ACTIVATION* out) {
  int held = rows[blockIdx.x].token - first;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    out[(long long)blockIdx.x * width + i] = held >= 0 && held < count ? table[(long long)held * width + i] : ACTIVATION{};
  }
}

KERNEL(1024) add_bias(ACTIVATION* values, const float* bias, int width) {
  ACTIVATION* row = values + (long long)blockIdx.x * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) store(row[i], widen(row[i]) + bias[i]);
}

// `update` may be null.
KERNEL(1024)
add_and_normalize(ACTIVATION* residual, const ACTIVATION* update, const float* scale, float epsilon, int width,
                  ACTIVATION* out) {
  long long first = (long long)blockIdx.x * width;
  float squares = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    ACTIVATION sum = residual[first + i];
    if (update) {
      store(sum, widen(sum) + widen(update[first + i]));
      residual[first + i] = sum;
    }
    squares += widen(sum) * widen(sum);
  }
  float factor = 1 / sqrtf(across_block(squares, Add()) / width + epsilon);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    store(out[first + i], widen(residual[first + i]) * factor * scale[i]);
  }
}

// A warp for each head.
KERNEL(1024)
normalize_heads(ACTIVATION* values, int width, int first_column, int heads, int size, const float* scale,
                float epsilon) {
  int lane = threadIdx.x % WARP;
  for (int head = threadIdx.x / WARP; head < heads; head += blockDim.x / WARP) {
    ACTIVATION* run = values + (long long)blockIdx.x * width + first_column + head * size;
    float squares = 0;
    for (int i = lane; i < size; i += WARP) squares += widen(run[i]) * widen(run[i]);
    float factor = 1 / sqrtf(across_lanes(squares, Add()) / size + epsilon);
    for (int i = lane; i < size; i += WARP) store(run[i], widen(run[i]) * factor * scale[i]);
  }
}

KERNEL(1024) rotary_angles(const Row* rows, const float* frequencies, int count, float amplitude, ACTIVATION* out) {
  ACTIVATION* row = out + (long long)blockIdx.x * 2 * count;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    Angle angle = angle_at(rows[blockIdx.x].position, frequencies[i]);
    store(row[i], angle.cosine * amplitude);
    store(row[count + i], angle.sine * amplitude);
  }
}

// A wide row is shared by the blocks of the grid's second dimension.
KERNEL(1024)
apply_gate(const ACTIVATION* gate_and_up, int width, float linear, float cubic, float up_offset, float limit,
           ACTIVATION* out) {
  const ACTIVATION* row = gate_and_up + (long long)blockIdx.x * 2 * width;
  for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < width; i += gridDim.y * blockDim.x) {
    float gate = widen(row[i]), up = widen(row[width + i]);
    // Comparisons, since fminf would hide a NaN.
    gate = gate > limit ? limit : gate;
    up = up > limit ? limit : up < -limit ? -limit : up;
    store(out[(long long)blockIdx.x * width + i], gate / (1 + expf(-gate * (linear + cubic * gate * gate))) * (up + up_offset));
  }
}

// A factor of zero also clears NaN.
KERNEL(1024) scale_rows(ACTIVATION* values, float factor, int width) {
  ACTIVATION* row = values + (long long)blockIdx.x * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) store(row[i], factor == 0 ? 0 : widen(row[i]) * factor);
}

KERNEL(1024) add_rows(const ACTIVATION* from, float factor, int width, ACTIVATION* to) {
  long long first = (long long)blockIdx.x * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    store(to[first + i], widen(to[first + i]) + widen(from[first + i]) * factor);
  }
}

KERNEL(1024) copy_columns(const ACTIVATION* from, int from_width, ACTIVATION* to, int to_width, int columns) {
  for (int i = threadIdx.x; i < columns; i += blockDim.x) {
    to[(long long)blockIdx.x * to_width + i] = from[(long long)blockIdx.x * from_width + i];
  }
}

// `gate_width` is 1 or `width`.
KERNEL(1024) weigh_by_sigmoid(const ACTIVATION* gates, int gate_width, ACTIVATION* values, int width) {
  const ACTIVATION* gate = gates + (long long)blockIdx.x * gate_width;
  ACTIVATION* row = values + (long long)blockIdx.x * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) store(row[i], widen(row[i]) * sigmoid(widen(gate[i % gate_width])));
}

KERNEL(1024) cap_logits(float* logits, int width, float cap) {
  float* row = logits + (long long)blockIdx.x * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) row[i] = cap * tanhf(row[i] / cap);
}

KERNEL(1024) select_rows(const ACTIVATION* values, const int* chosen, int width, ACTIVATION* out) {
  const ACTIVATION* from = values + (long long)chosen[blockIdx.x] * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) out[(long long)blockIdx.x * width + i] = from[i];
}

// Turns [rank][row][width] into [row][rank][width]. The grid is rows by ranks.
KERNEL(1024) join_ranks(const float* runs, int width, float* out) {
  const float* from = runs + ((long long)blockIdx.y * gridDim.x + blockIdx.x) * width;
  float* to = out + ((long long)blockIdx.x * gridDim.y + blockIdx.y) * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) to[i] = from[i];
}
