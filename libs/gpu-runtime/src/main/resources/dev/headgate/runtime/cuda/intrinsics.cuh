// Every instruction that C++ cannot express. The emulator replaces this one file, and runs the others unchanged.
#pragma once

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
// Its block need not share a multiprocessor, so the compiler spills no register to make room for a second.
#define LONE_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#define DEVICE __device__ __forceinline__

// Two floats as bfloat16, rounded to nearest even. `low` gets the lower address.
DEVICE unsigned pack_bfloat16(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// d += a * b on a warp's tensor cores, for a of 16 x 16 and b of 16 x 8. With g = lane / 4 and t = 2 * (lane % 4),
// each register holding two neighbours:
//   a[0..3] = (g, t), (g + 8, t), (g, t + 8), (g + 8, t + 8)
//   b0, b1  = (t, g), (t + 8, g)
//   d[0..3] = (g, t), (g, t + 1), (g + 8, t), (g + 8, t + 1)
DEVICE void mma(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

DEVICE unsigned shared_address(const void* pointer) { return (unsigned)__cvta_generic_to_shared(pointer); }

// Loads four 8 x 8 matrices of 16-bit values from shared memory. Lane 8 * i + r names row r of matrix i, and out[i]
// gets (g, t) and (g, t + 1) of that matrix.
DEVICE void load_matrices(unsigned (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(shared_address(row))
               : "memory");
}

// The same, but out[i] gets (t, g) and (t + 1, g).
DEVICE void load_matrices_transposed(unsigned (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(shared_address(row))
               : "memory");
}

// Starts copying 16 aligned bytes from global to shared memory.
DEVICE void copy_async(void* shared, const void* global) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)), "l"(global) : "memory");
}

// Waits for this thread's copies.
DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
