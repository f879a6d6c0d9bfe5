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

template <bool ROWS>
DEVICE void divide_by_sums(float (&square)[STREAMS][STREAMS], float epsilon) {
#pragma unroll
  for (int i = 0; i < STREAMS; i++) {
    float sum = 0;
#pragma unroll
    for (int j = 0; j < STREAMS; j++) sum += ROWS ? square[i][j] : square[j][i];
    float factor = 1 / (sum + epsilon);
#pragma unroll
    for (int j = 0; j < STREAMS; j++) (ROWS ? square[i][j] : square[j][i]) *= factor;
  }
}

// A softmax of each row, then Sinkhorn's steps towards rows and columns that sum to one.
DEVICE void balance(const float* logits, float epsilon, int iterations, float* out) {
  float square[STREAMS][STREAMS];
#pragma unroll
  for (int i = 0; i < STREAMS; i++) {
    float peak = NO_PEAK;
#pragma unroll
    for (int j = 0; j < STREAMS; j++) peak = fmaxf(peak, logits[i * STREAMS + j]);
#pragma unroll
    for (int j = 0; j < STREAMS; j++) square[i][j] = expf(logits[i * STREAMS + j] - peak);
  }
  divide_by_sums<true>(square, 0);
#pragma unroll
  for (int i = 0; i < STREAMS * STREAMS; i++) square[i / STREAMS][i % STREAMS] += epsilon;
  for (int iteration = 0; iteration < iterations; iteration++) {
    if (iteration > 0) divide_by_sums<true>(square, epsilon);
    divide_by_sums<false>(square, epsilon);
  }
#pragma unroll
  for (int i = 0; i < STREAMS * STREAMS; i++) out[i] = square[i / STREAMS][i % STREAMS];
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
  if (threadIdx.x == 0 && count > STREAMS) balance(values + 2 * STREAMS, epsilon, iterations, mix + 2 * STREAMS);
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
