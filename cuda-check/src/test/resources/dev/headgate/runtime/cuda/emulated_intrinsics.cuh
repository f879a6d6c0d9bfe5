// Stands in for intrinsics.cuh and CUDA's built-ins, so that g++ can build the kernels for x86-64.
//
// Each thread is a fiber, and blocks run one after another. A warp runs as far ahead as it can, and warps take their
// turns forwards or backwards, so a missing barrier gives a wrong result and a divergent one a deadlock.
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#ifdef COUNTING
#include <counting.cuh>
#undef __SANITIZE_ADDRESS__
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define KERNEL(threads) static void
#define LONE_KERNEL KERNEL
#define DEVICE inline __attribute__((always_inline))
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

static struct {
  unsigned x, y, z;
} threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr int MAX_THREADS = 1024, LANES = 32, STACK_BYTES = 64 << 10, MAX_COPIES = 32;
enum Status { OK, DEADLOCK, TOO_MANY_THREADS, WRONG_ARGUMENT_COUNT };

struct Barrier {
  unsigned arrived, generation;
};

// What a lane shows the others in one collective instruction.
union Offer {
  unsigned words[6];
  const void* pointer;
};

static struct Fiber {
  void* stack_pointer;
  bool done;
  int copy_count;
  struct {
    void* to;
    const void* from;
  } copies[MAX_COPIES];
} fibers[MAX_THREADS];

// Two sets of offers, since a lane can be one collective ahead of the rest.
static struct Warp {
  Barrier barrier;
  Offer offers[2][LANES];
} warps[MAX_THREADS / LANES];

static Barrier block_barrier;
static void* scheduler;
static void (*body)(const uint64_t*);
static const uint64_t* arguments;
static unsigned long progress;

// Saves the registers that a call must keep. swapcontext would add a system call.
extern "C" __attribute__((visibility("hidden"))) void switch_fiber(void** save, void* resume);
asm(R"(
  .text
switch_fiber:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
)");

static void wait_at(Barrier& barrier, unsigned count) {
  unsigned generation = barrier.generation;
  progress++;
  if (++barrier.arrived == count) barrier = {0, generation + 1};
  while (barrier.generation == generation) switch_fiber(&fibers[threadIdx.x].stack_pointer, scheduler);
}

static const Offer* exchange(const Offer& own) {
  Warp& warp = warps[threadIdx.x / LANES];
  Offer* offers = warp.offers[warp.barrier.generation % 2];
  offers[threadIdx.x % LANES] = own;
  wait_at(warp.barrier, LANES);
  return offers;
}

static void run_thread() {
  body(arguments);
  fibers[threadIdx.x].done = true;
  progress++;
  switch_fiber(&fibers[threadIdx.x].stack_pointer, scheduler);
}

static Status run_block(bool backwards) {
  static char* stacks = (char*)mmap(nullptr, MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  int warp_count = blockDim.x / LANES;
  for (unsigned thread = 0; thread < blockDim.x; thread++) {
    // Staggered, or the tops of all stacks would compete for the same lines of the processor's cache.
    void** top = (void**)(stacks + (thread + 1) * STACK_BYTES - thread % 32 * 448);
#ifdef __SANITIZE_ADDRESS__
    ASAN_UNPOISON_MEMORY_REGION((char*)top - 1024, 1024);
#endif
    top[-2] = (void*)run_thread;
    fibers[thread].stack_pointer = top - 8;
    fibers[thread].done = false;
    fibers[thread].copy_count = 0;
    warps[thread / LANES].barrier = block_barrier = {};
  }
  for (unsigned left = blockDim.x; left > 0;) {
    unsigned long before_round = progress;
    for (int turn = 0; turn < warp_count; turn++) {
      unsigned long before_pass;
      do {
        before_pass = progress;
        for (int i = 0; i < LANES; i++) {
          threadIdx.x = backwards ? blockDim.x - 1 - (turn * LANES + i) : turn * LANES + i;
          if (fibers[threadIdx.x].done) continue;
          switch_fiber(&scheduler, fibers[threadIdx.x].stack_pointer);
          left -= fibers[threadIdx.x].done;
        }
      } while (progress != before_pass);
    }
    if (progress == before_round) return DEADLOCK;
  }
  return OK;
}

template <typename T>
static T argument(const uint64_t* slot) {
  T value;
  memcpy(&value, slot, sizeof value);
  return value;
}

template <typename... T, size_t... I>
static void call(void (*kernel)(T...), const uint64_t* slots, __attribute__((unused)) const char (*...indices)[I]) {
  kernel(argument<T>(slots + I - 1)...);
}

template <size_t... I, typename... T>
static void call_with_all(void (*kernel)(T...), const uint64_t* slots) {
  if constexpr (sizeof...(I) == sizeof...(T)) {
    call(kernel, slots, (const char(*)[I]) nullptr...);
  } else {
    call_with_all<I..., sizeof...(I) + 1>(kernel, slots);
  }
}

template <typename... T>
constexpr int arity(void (*)(T...)) {
  return sizeof...(T);
}

// `launch` is the grid's three sizes, the threads of a block, the count of arguments, and whether to run backwards.
template <auto kernel>
static int run_grid(unsigned max_threads, const unsigned* launch, const uint64_t* slots) {
  gridDim = {launch[0], launch[1], launch[2]};
  blockDim = {launch[3], 1, 1};
  if (blockDim.x > max_threads) return TOO_MANY_THREADS;
  if (launch[4] != arity(kernel)) return WRONG_ARGUMENT_COUNT;
  body = [](const uint64_t* values) { call_with_all(kernel, values); };
  arguments = slots;
  unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
  for (unsigned i = 0; i < blocks; i++) {
    unsigned block = launch[5] ? blocks - 1 - i : i;
    blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y};
#ifdef COUNTING
    if (!counting::begin_block(blockIdx.x)) continue;
#endif
    if (Status status = run_block(launch[5])) return status;
#ifdef COUNTING
    counting::end_block();
#endif
  }
  return OK;
}

}  // namespace emulator

#define EXPORT(kernel, max_threads)                                               \
  extern "C" int launch_##kernel(const unsigned* launch, const uint64_t* slots) { \
    return emulator::run_grid<kernel>(max_threads, launch, slots);                \
  }

DEVICE int min(int a, int b) { return a < b ? a : b; }
#define cospif(x) ((float)cos(M_PI * (x)))
#define sinpif(x) ((float)sin(M_PI * (x)))

// Fibers switch only at barriers.
template <typename T>
DEVICE T atomicAdd(T* to, T value) {
  return (*to += value) - value;
}

DEVICE float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
DEVICE unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
DEVICE void __syncthreads() { emulator::wait_at(emulator::block_barrier, blockDim.x); }

template <typename T>
DEVICE T __shfl_xor_sync(unsigned, T value, int distance) {
  emulator::Offer own;
  memcpy(&own, &value, sizeof value);
  const emulator::Offer* offers = emulator::exchange(own);
  memcpy(&value, &offers[threadIdx.x % 32 ^ distance], sizeof value);
  return value;
}

DEVICE unsigned pack_bfloat16(float low, float high) {
  auto round = [](float value) {
    unsigned bits = __float_as_uint(value);
    return value != value ? 0x7fffu : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return round(low) | round(high) << 16;
}

#ifdef COUNTING

// The operands are loaded, which is all that counts.
DEVICE void mma(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile("" ::"g"(a[0]), "g"(a[1]), "g"(a[2]), "g"(a[3]), "g"(b0), "g"(b1));
  float added = counting::noise();
  for (int i = 0; i < 4; i++) d[i] += added * (i - 1.5f);
}

DEVICE void load_matrices(unsigned (&out)[4], const void*, bool = false) { out[0] = out[1] = out[2] = out[3] = 0; }

#else

static __attribute__((noinline)) void mma(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  const emulator::Offer* lanes = emulator::exchange({{a[0], a[1], a[2], a[3], b0, b1}});
  for (int i = 0; i < 4; i++) {
    int row = threadIdx.x % 32 / 4 + i / 2 * 8, column = threadIdx.x % 4 * 2 + i % 2;
    for (int k = 0; k < 16; k += 2) {
      unsigned of_a = lanes[row % 8 * 4 + k % 8 / 2].words[row / 8 + k / 8 * 2];
      unsigned of_b = lanes[column * 4 + k % 8 / 2].words[4 + k / 8];
      d[i] += __uint_as_float(of_a << 16) * __uint_as_float(of_b << 16) +
              __uint_as_float(of_a & 0xffff0000u) * __uint_as_float(of_b & 0xffff0000u);
    }
  }
}

// The second exchange keeps every lane here until all have read, as the one instruction would.
static __attribute__((noinline)) void load_matrices(unsigned (&out)[4], const void* row, bool transposed = false) {
  struct alignas(16) Line {
    unsigned short values[8];
  };
  emulator::Offer own;
  own.pointer = row;
  const emulator::Offer* lanes = emulator::exchange(own);
  int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4 * 2;
  for (int i = 0; i < 4; i++) {
    auto at = [&](int line, int column) -> unsigned { return ((const Line*)lanes[8 * i + line].pointer)->values[column]; };
    out[i] = transposed ? at(t, g) | at(t + 1, g) << 16 : at(g, t) | at(g, t + 1) << 16;
  }
  emulator::exchange(own);
}

#endif

DEVICE void load_matrices_transposed(unsigned (&out)[4], const void* row) { load_matrices(out, row, true); }

// The destination is NaN from the start of a copy until the wait for it, so no use in between goes unseen.
DEVICE void copy_async(void* shared, const void* global) {
  emulator::Fiber& fiber = emulator::fibers[threadIdx.x];
  if (fiber.copy_count == emulator::MAX_COPIES || ((uintptr_t)shared | (uintptr_t)global) % 16 != 0) __builtin_trap();
  fiber.copies[fiber.copy_count++] = {shared, global};
  memset(shared, 0xff, 16);
}

DEVICE void await_copies() {
  emulator::Fiber& fiber = emulator::fibers[threadIdx.x];
  for (int i = 0; i < fiber.copy_count; i++) memcpy(fiber.copies[i].to, fiber.copies[i].from, 16);
  fiber.copy_count = 0;
}
