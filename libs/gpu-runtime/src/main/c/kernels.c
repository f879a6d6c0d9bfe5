#include "products.h"

int headgate_prepared_bytes(int format, int inputs) {
  return format < INT8 ? prepared_float_bytes(format, inputs) : prepared_integer_bytes(inputs);
}

void headgate_prepare(int format, const float *in, int stride, int rows, int inputs, void *prepared) {
  (format < INT8 ? prepare_floats : prepare_integers)(format, in, stride, rows, inputs, prepared);
}

void headgate_multiply(int format, const void *prepared, int rows, int inputs, const uint8_t *panels,
                       int64_t panel_bytes, int outputs, float *out, int stride) {
  // Apart from the output, which is not aligned, and whose cache lines other threads write.
  row_sums sums[MAX_ROWS];
  for (int column = 0; column < outputs; column += COLUMNS, panels += panel_bytes) {
    int columns = least(COLUMNS, outputs - column);
    __builtin_memset(sums, 0, rows * sizeof *sums);
    (format < INT8 ? multiply_floats : multiply_integers)(format, prepared, rows, inputs, panels, sums);
    for (int row = 0; row < rows; row++) {
      float *to = out + (int64_t)row * stride + column;
      // A constant size becomes a few vector moves, and any other a slow string instruction.
      if (columns == COLUMNS)
        __builtin_memcpy(to, sums + row, sizeof *sums);
      else
        __builtin_memcpy(to, sums + row, columns * sizeof *out);
    }
  }
}
