// Routes tokens to experts, groups them by expert, and adds up the results. Needs ACTIVATION.
// A row of routes is `count` expert numbers, then their weights. Pair `row * count + i` is a token and its expert `i`.
#include <common.cuh>

DEVICE float score_of(float logit) { return sqrtf(softplus(logit)); }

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

// A warp for each row.
KERNEL(WARP)
route_by_softmax(const float* all_logits, int experts, const float* bias, const float* factors, int over_chosen, int count,
                 float* all_routes) {
  const float* logits = all_logits + (long long)blockIdx.x * experts;
  float* routes = all_routes + (long long)blockIdx.x * 2 * count;
  Rank last = 0;
  float peak = 0, sum = 0;
  for (int i = 0; i < count; i++) {
    Rank best = 0;
    for (int candidate = threadIdx.x; candidate < experts; candidate += WARP) {
      Rank rank = rank_of(logits[candidate] + bias[candidate], candidate);
      if ((i == 0 || rank < last) && rank > best) best = rank;
    }
    last = across_lanes(best, Better());
    int expert = number_of(last);
    if (i == 0) peak = logits[expert] + bias[expert];
    float weight = expf(logits[expert] + bias[expert] - peak);
    sum += weight;
    if (threadIdx.x == 0) routes[i] = expert, routes[count + i] = weight * factors[expert];
  }
  if (!over_chosen) {
    sum = 0;
    for (int expert = threadIdx.x; expert < experts; expert += WARP) sum += expf(logits[expert] + bias[expert] - peak);
    sum = across_lanes(sum, Add());
  }
  for (int i = 0; threadIdx.x == 0 && i < count; i++) routes[count + i] /= sum;
}

// A block for each row.
KERNEL(1024)
add_expert_biases(ACTIVATION* of_pairs, const float* routes, int count, int first, int experts, const float* biases,
                  int width) {
  long long row = blockIdx.x;
  for (int i = 0; i < count; i++) {
    int expert = (int)routes[2 * row * count + i] - first;
    if (expert < 0 || expert >= experts) continue;
    ACTIVATION* values = of_pairs + (row * count + i) * width;
    for (int column = threadIdx.x; column < width; column += blockDim.x) {
      store(values[column], widen(values[column]) + biases[(long long)expert * width + column]);
    }
  }
}

// One block, with at least a thread for each of this rank's experts. Sorts the pairs by counting, and cuts the list into
// batches. Those that are left over become empty, so that the products' grid depends on the row count alone.
KERNEL(1024)
group_by_expert(const float* routes, int rows, int count, int first, int experts, int batch_rows, int max_batches,
                int* sizes, int* order, Batch* batches) {
  int own = threadIdx.x;
  for (int i = own; i < max_batches; i += blockDim.x) batches[i] = {};
  if (own < experts) sizes[own] = 0;
  __syncthreads();
  for (int pair = own; pair < rows * count; pair += blockDim.x) {
    float expert = routes[pair / count * 2 * count + pair % count] - first;
    if (expert >= 0 && expert < experts) atomicAdd(&sizes[(int)expert], 1);
  }
  __syncthreads();
  int next = 0, batch = 0;
  for (int before = 0; before < own && own < experts; before++) {
    next += sizes[before];
    batch += (sizes[before] + batch_rows - 1) / batch_rows;
  }
  for (int done = 0; own < experts && done < sizes[own]; done += batch_rows) {
    batches[batch++] = {own, next + done, min(batch_rows, sizes[own] - done)};
  }
  __syncthreads();
  // Each size becomes its expert's next free place. A pair's product does not depend on its place.
  if (own < experts) sizes[own] = next;
  __syncthreads();
  for (int pair = own; pair < rows * count; pair += blockDim.x) {
    float expert = routes[pair / count * 2 * count + pair % count] - first;
    if (expert >= 0 && expert < experts) order[atomicAdd(&sizes[(int)expert], 1)] = pair;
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
