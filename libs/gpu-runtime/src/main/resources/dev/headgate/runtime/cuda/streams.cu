// Hyper-connections, with a block for each row. The streams and their coefficients are float32. Needs ACTIVATION and
// STREAMS.
#include <common.cuh>

constexpr int THREADS = 256;
constexpr int COEFFICIENTS = STREAMS * (2 + STREAMS);

KERNEL(THREADS) spread(const ACTIVATION* in, int width, float* streams) {
  long long row = blockIdx.x;
  for (int i = threadIdx.x; i < STREAMS * width; i += blockDim.x) {
    streams[row * STREAMS * width + i] = widen(in[row * width + i % width]);
  }
}

// A warp holds the square, padded to a power of two. Each lane has a column's cell in one row, or in a few.
constexpr int SIDE = STREAMS <= 4 ? 4 : STREAMS <= 8 ? 8 : STREAMS <= 16 ? 16 : 32;
constexpr int ROWS_ABREAST = SIDE * SIDE < WARP ? SIDE : WARP / SIDE;
constexpr int CELLS = SIDE / ROWS_ABREAST;
static_assert(STREAMS <= SIDE, "too many streams");

// A softmax of each row, then Sinkhorn's steps towards rows and columns that sum to one. By a whole warp.
DEVICE void balance(const float* logits, float epsilon, int iterations, float* out) {
  int column = threadIdx.x % SIDE, first_row = threadIdx.x / SIDE % ROWS_ABREAST;
  auto real = [&](int cell) { return column < STREAMS && first_row + cell * ROWS_ABREAST < STREAMS; };
  auto place = [&](int cell) { return (first_row + cell * ROWS_ABREAST) * STREAMS + column; };
  float cells[CELLS];
#pragma unroll
  for (int i = 0; i < CELLS; i++) {
    float logit = real(i) ? logits[place(i)] : NO_PEAK;
    float weight = expf(logit - across_lanes<SIDE>(logit, Larger()));
    float sum = across_lanes<SIDE>(weight, Add());
    cells[i] = real(i) ? weight / sum + epsilon : 0;
  }
  for (int iteration = 0; iteration < iterations; iteration++) {
    float of_column = 0;
#pragma unroll
    for (int i = 0; i < CELLS; i++) {
      float of_row = across_lanes<SIDE>(cells[i], Add());
      if (iteration > 0 && real(i)) cells[i] /= of_row + epsilon;
      of_column += cells[i];
    }
#pragma unroll
    for (int distance = SIDE; distance < SIDE * ROWS_ABREAST; distance *= 2) {
      of_column += __shfl_xor_sync(ALL_LANES, of_column, distance);
    }
#pragma unroll
    for (int i = 0; i < CELLS; i++) cells[i] = real(i) ? cells[i] / (of_column + epsilon) : 0;
  }
#pragma unroll
  for (int i = 0; i < CELLS; i++) {
    if (real(i) && threadIdx.x < SIDE * ROWS_ABREAST) out[place(i)] = cells[i];
  }
}

// `count` is COEFFICIENTS, or STREAMS after the last layer.
KERNEL(THREADS)
collect(const float* all_streams, int width, float* all_mixes, int count, const float* base, const float* scale,
        float norm_epsilon, float epsilon, int iterations, ACTIVATION* out) {
  __shared__ float values[COEFFICIENTS];
  long long row = blockIdx.x;
  const float* streams = all_streams + row * STREAMS * width;
  float* mix = all_mixes + row * count;
  float squares = 0;
  for (int i = threadIdx.x; i < STREAMS * width; i += blockDim.x) squares += streams[i] * streams[i];
  float factor = 1 / sqrtf(across_block(squares, Add()) / (STREAMS * width) + norm_epsilon);
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    float logit = mix[i] * factor * scale[min(i / STREAMS, 2)] + base[i];
    mix[i] = values[i] = i < STREAMS ? sigmoid(logit) + epsilon : i < 2 * STREAMS ? 2 * sigmoid(logit) : logit;
  }
  __syncthreads();
  if (threadIdx.x < WARP && count > STREAMS) balance(values + 2 * STREAMS, epsilon, iterations, mix + 2 * STREAMS);
  for (int column = threadIdx.x; column < width; column += blockDim.x) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < STREAMS; i++) sum += values[i] * streams[i * width + column];
    store(out[row * width + column], sum);
  }
}

KERNEL(THREADS) distribute(const ACTIVATION* update, const float* all_mixes, int width, float* all_streams) {
  long long row = blockIdx.x;
  float* streams = all_streams + row * STREAMS * width;
  const float* write = all_mixes + row * COEFFICIENTS + STREAMS;
  for (int column = threadIdx.x; column < width; column += blockDim.x) {
    float before[STREAMS];
#pragma unroll
    for (int i = 0; i < STREAMS; i++) before[i] = streams[i * width + column];
#pragma unroll
    for (int j = 0; j < STREAMS; j++) {
      float sum = write[j] * widen(update[row * width + column]);
#pragma unroll
      for (int i = 0; i < STREAMS; i++) sum += write[(i + 1) * STREAMS + j] * before[i];
      streams[j * width + column] = sum;
    }
  }
}
