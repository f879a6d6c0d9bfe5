// Routes tokens to experts, groups them by expert, and adds up the results. Needs ACTIVATION.
// A row of routes is `count` expert numbers, then their weights. Pair `row * count + i` is a token and its expert `i`.
#include <common.cuh>

DEVICE float score_of(float logit) { return sqrtf(logit > 20 ? logit : log1pf(expf(logit))); }

// A warp for each row. Either `bias` or `table` is null.
KERNEL(WARP)
route(const Row* rows, const float* all_logits, int experts, const float* bias, const float* table, int count,
      float total, float* all_routes) {
  const float* logits = all_logits + (long long)blockIdx.x * experts;
  float* routes = all_routes + (long long)blockIdx.x * 2 * count;
  Rank last = 0;
  float sum = 0;
  for (int i = 0; i < count; i++) {
    int expert;
    if (table) {
      expert = (int)table[(long long)rows[blockIdx.x].token * count + i];
    } else {
      Rank best = 0;
      for (int candidate = threadIdx.x; candidate < experts; candidate += WARP) {
        Rank rank = rank_of(score_of(logits[candidate]) + bias[candidate], candidate);
        if ((i == 0 || rank < last) && rank > best) best = rank;
      }
      last = across_lanes(best, Better());
      expert = number_of(last);
    }
    float score = score_of(logits[expert]);
    sum += score;
    if (threadIdx.x == 0) routes[i] = expert, routes[count + i] = score;
  }
  for (int i = 0; threadIdx.x == 0 && i < count; i++) routes[count + i] *= total / (sum + 1e-20f);
}

// One block, with a thread for each of this rank's experts. Lists the pairs by expert, and cuts that list into batches.
// Those that are left over become empty, so that the products' grid depends on the row count alone.
KERNEL(1024)
group_by_expert(const float* routes, int rows, int count, int first, int experts, int batch_rows, int max_batches,
                int* sizes, int* order, Batch* batches) {
  for (int i = threadIdx.x; i < max_batches; i += blockDim.x) batches[i] = {};
  for (int expert = threadIdx.x; expert < experts; expert += blockDim.x) {
    int size = 0;
    for (int row = 0; row < rows; row++) {
      for (int i = 0; i < count; i++) size += routes[row * 2 * count + i] == first + expert;
    }
    sizes[expert] = size;
  }
  __syncthreads();
  for (int expert = threadIdx.x; expert < experts; expert += blockDim.x) {
    int next = 0, batch = 0;
    for (int before = 0; before < expert; before++) {
      next += sizes[before];
      batch += (sizes[before] + batch_rows - 1) / batch_rows;
    }
    for (int done = 0; done < sizes[expert]; done += batch_rows) {
      batches[batch++] = {expert, next + done, min(batch_rows, sizes[expert] - done)};
    }
    for (int row = 0; row < rows; row++) {
      for (int i = 0; i < count; i++) {
        if (routes[row * 2 * count + i] == first + expert) order[next++] = row * count + i;
      }
    }
  }
}

KERNEL(1024)
add_experts(const ACTIVATION* of_pairs, const float* routes, int count, int first, int experts, int width,
            ACTIVATION* out) {
  long long row = blockIdx.x;
  for (int column = threadIdx.x; column < width; column += blockDim.x) {
    float sum = widen(out[row * width + column]);
    for (int i = 0; i < count; i++) {
      int expert = (int)routes[2 * row * count + i] - first;
      if (expert < 0 || expert >= experts) continue;
      sum += routes[(2 * row + 1) * count + i] * widen(of_pairs[(row * count + i) * width + column]);
    }
    store(out[row * width + column], sum);
  }
}
