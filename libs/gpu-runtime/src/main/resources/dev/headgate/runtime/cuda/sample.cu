// Draws a token from each row of logits, with a block for each row. Cuts are found by radix selection, so nothing is sorted.
// Needs MAX_ALTERNATIVES.
#include <common.cuh>

constexpr int MAX_THREADS = 1024;

// Below this, dividing by the temperature could overflow, and the result is greedy anyway.
constexpr float MIN_TEMPERATURE = 1e-5f;
constexpr float MAX_LOGIT = 1e30f;
constexpr float SMALLEST_WEIGHT = 0x1p-126f;

struct Draw {
  float temperature, top_p, min_p, presence_penalty, frequency_penalty, repetition_penalty, uniform;
  int top_k;
  int alternatives;  // Negative for no logprobs at all.
  int seen;          // Where its pairs of a token and its count in the output start, in the step's tables.
  int seen_count;    // Zero if it has no penalty.
  int biases;        // Where its pairs of a token and the bits of a float start.
  int bias_count;
  int mask;    // Where its bit for each token starts, or -1.
  int forced;  // The token to report, or -1.
};

struct Result {
  int token;  // -1 if the logits are not finite.
  float logprob;
  int top_ids[MAX_ALTERNATIVES];
  float top_logprobs[MAX_ALTERNATIVES];
};

DEVICE Rank best_up_to(const float* values, int count, Rank limit) {
  Rank best = 0;
#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    Rank rank = rank_of(values[i], i);
    if (rank <= limit && rank > best) best = rank;
  }
  return across_block(best, Better());
}

// In whole units, so that a sum does not depend on the order of its atomic additions.
typedef unsigned long long Mass;
constexpr float UNITS_OF_MASS = 0x1p40f;
constexpr int DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS;

// The highest cut that keeps `top_k` of the weights from `lowest` up or, if that is zero, `top_p` of their mass.
// Positive floats are ordered as their bits are, and weights have 30 of those, so it takes three passes.
DEVICE float highest_cut(const float* weights, int count, float lowest, int top_k, float top_p) {
  __shared__ Mass of_digit[DIGITS], of_run[WARP];
  unsigned prefix = 0;
  Mass wanted = top_k;
  for (int shift = 2 * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
    __syncthreads();
    for (int i = threadIdx.x; i < DIGITS; i += blockDim.x) of_digit[i] = 0;
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      float weight = weights[i];
      unsigned digit = (__float_as_uint(weight) ^ prefix) >> shift;
      Mass mass = top_k ? 1 : (Mass)(weight * UNITS_OF_MASS);
      if (weight >= lowest && digit < DIGITS && mass > 0) atomicAdd(&of_digit[digit], mass);
    }
    __syncthreads();
    if (threadIdx.x < WARP) {
      Mass sum = 0;
#pragma unroll 4
      for (int i = 0; i < WARP; i++) sum += of_digit[threadIdx.x * WARP + (threadIdx.x + i) % WARP];
      of_run[threadIdx.x] = sum;
    }
    __syncthreads();
    if (shift == 2 * DIGIT_BITS) {
      Mass total = 0;
#pragma unroll 4
      for (int run = 0; run < WARP; run++) total += of_run[run];
      if (!top_k) wanted = (Mass)fmax(1.0, (double)top_p * total);
      if (total < wanted) return lowest;
    }
    int run = WARP - 1;
    for (; of_run[run] < wanted; run--) wanted -= of_run[run];
    int digit = run * WARP + WARP - 1;
    for (; of_digit[digit] < wanted; digit--) wanted -= of_digit[digit];
    prefix |= digit << shift;
  }
  return __uint_as_float(prefix);
}

// The token at which the kept weights, in the order of their ids, pass `uniform` of their mass. Only thread 0 has it.
DEVICE int token_at(const float* weights, int count, float cut, float uniform) {
  __shared__ float mass_of_run[MAX_THREADS];
  int run_length = (count + blockDim.x - 1) / blockDim.x;
  float mass = 0;
  for (int i = threadIdx.x * run_length; i < min(count, ((int)threadIdx.x + 1) * run_length); i++) {
    if (weights[i] >= cut) mass += weights[i];
  }
  mass_of_run[threadIdx.x] = mass;
  float remaining = uniform * across_block(mass, Add());
  if (threadIdx.x != 0) return 0;

  int chosen_run = 0;
  float remaining_in_run = 0;
  for (int run = 0; run < blockDim.x && remaining >= 0; run++) {
    if (mass_of_run[run] > 0) {
      chosen_run = run;
      remaining_in_run = remaining;
      remaining -= mass_of_run[run];
    }
  }
  int token = 0;
  for (int i = chosen_run * run_length; i < min(count, (chosen_run + 1) * run_length) && remaining_in_run >= 0; i++) {
    if (weights[i] >= cut) {
      token = i;
      remaining_in_run -= weights[i];
    }
  }
  return token;
}

// Penalties, then biases, then the mask.
DEVICE void adjust(const Draw& draw, const int* tables, const float* logits, int count, float* adjusted) {
  const int* seen = tables + draw.seen;
  for (int i = threadIdx.x; i < count; i += blockDim.x) adjusted[i] = logits[i];
  __syncthreads();
  for (int i = threadIdx.x; i < draw.seen_count; i += blockDim.x) {
    int token = seen[2 * i], outputs = seen[2 * i + 1];
    float logit = logits[token] > 0 ? logits[token] / draw.repetition_penalty : logits[token] * draw.repetition_penalty;
    logit -= outputs * draw.frequency_penalty + (outputs > 0 ? draw.presence_penalty : 0);
    adjusted[token] = fminf(fmaxf(logit, -MAX_LOGIT), MAX_LOGIT);
  }
  __syncthreads();
  const int* biases = tables + draw.biases;
  for (int i = threadIdx.x; i < draw.bias_count; i += blockDim.x) {
    adjusted[biases[2 * i]] += __uint_as_float(biases[2 * i + 1]);
  }
  __syncthreads();
  for (int i = threadIdx.x; draw.mask >= 0 && i < count; i += blockDim.x) {
    if (!(tables[draw.mask + i / 32] >> i % 32 & 1)) adjusted[i] = minus_infinity();
  }
  __syncthreads();
}

// `scores` may be `weights`.
DEVICE int draw_at_random(const Draw& draw, const float* scores, int best, int count, float* weights) {
  float peak = scores[best];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    weights[i] = exp2f((scores[i] - peak) * (LOG2_E / draw.temperature));
  }
  __syncthreads();
  float cut = SMALLEST_WEIGHT;
  if (draw.top_k > 0 && draw.top_k < count) cut = highest_cut(weights, count, cut, draw.top_k, 1);
  if (draw.top_p < 1) cut = highest_cut(weights, count, cut, 0, draw.top_p);
  // The best token weighs exactly 1, so min-p is itself a cut.
  return token_at(weights, count, fmaxf(cut, draw.min_p), draw.uniform);
}

DEVICE void report_logprobs(const float* logits, int count, Rank best, int token, int alternatives, Result& result) {
  float peak = logits[number_of(best)];
  float total = 0;
  for (int i = threadIdx.x; i < count; i += blockDim.x) total += exp2f((logits[i] - peak) * LOG2_E);
  float log_total = logf(across_block(total, Add()));
  if (threadIdx.x == 0) result.logprob = logits[token] - peak - log_total;
  for (int place = 0; place < alternatives; place++) {
    if (place > 0) best = best_up_to(logits, count, best - 1);
    if (threadIdx.x == 0) {
      result.top_ids[place] = number_of(best);
      result.top_logprobs[place] = logits[number_of(best)] - peak - log_total;
    }
  }
}

LONE_KERNEL(MAX_THREADS)
sample(const Draw* draws, const int* tables, const float* all_logits, int count, float* all_weights, Result* results) {
  const Draw& draw = draws[blockIdx.x];
  const float* logits = all_logits + (long long)blockIdx.x * count;
  float* weights = all_weights + (long long)blockIdx.x * count;
  Result& result = results[blockIdx.x];

  // NaN ranks above everything.
  Rank best = best_up_to(logits, count, ~0ull);
  if (!(fabsf(logits[number_of(best)]) < -minus_infinity())) {
    if (threadIdx.x == 0) result.token = -1;
    return;
  }

  const float* scores = logits;
  int token = number_of(best);
  if (draw.seen_count > 0 || draw.bias_count > 0 || draw.mask >= 0) {
    adjust(draw, tables, logits, count, weights);
    scores = weights;
    token = number_of(best_up_to(scores, count, ~0ull));
  }
  if (draw.temperature >= MIN_TEMPERATURE) token = draw_at_random(draw, scores, token, count, weights);
  if (draw.forced >= 0) token = draw.forced;
  if (threadIdx.x == 0) result.token = token;
  if (draw.alternatives >= 0) report_logprobs(logits, count, best, token, draw.alternatives, result);
}
