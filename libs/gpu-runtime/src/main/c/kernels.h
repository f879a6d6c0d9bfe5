// Matrix-product micro-kernels. They are compiled once for each instruction set, allocate nothing and start no thread.
// Each has a Java twin that gives the same bits. NativeLibrary.java calls them, and mirrors what is declared here.
#pragma once

#include <stdint.h>

// A panel holds the weights of this many outputs.
#define COLUMNS 32
#define MAX_ROWS 128
// Floats between the input rows of headgate_accumulate.
#define IN_STRIDE 272

enum format {
  BFLOAT16,
  FLOAT16,
  FLOAT32,
  BFLOAT16_PAIRS,
  SCALED_FLOAT8,
  INT8,
  Q8_0,
  Q4_0,
  Q4_1,
  Q5_0,
  Q5_1,
  Q4_K,
  Q5_K,
  Q6_K,
  IQ4_NL,
  IQ4_XS,
  MXFP4,
};

// Whether this processor can run the rest.
int headgate_supported(void);

// What one prepared row takes.
int headgate_prepared_bytes(int format, int inputs);

// Arranges rows as the format's product wants them.
void headgate_prepare(int format, const float *in, int stride, int rows, int inputs, void *prepared);

// Attention's product: plain rows times `depth` lines of one BFLOAT16 or FLOAT32 panel, added to `out` if `resume`.
// It fetches as many lines from `upcoming` meanwhile.
void headgate_accumulate(int format, const float *in, int rows, const uint8_t *panel, int depth, float *out,
                         int out_stride, int resume, const uint8_t *upcoming);

// Multiplies the prepared rows by consecutive panels, as far as `outputs`.
void headgate_multiply(int format, const void *prepared, int rows, int inputs, const uint8_t *panels,
                       int64_t panel_bytes, int outputs, float *out, int stride);
