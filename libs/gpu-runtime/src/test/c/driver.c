// Runs the kernels in a process of their own, which an emulator can do. It answers each request on its standard input
// with the product. EmulatedKernels.java is the other end.
#include "kernels.h"

#include <stdio.h>
#include <stdlib.h>

static void *receive(size_t bytes) {
  void *data = malloc(bytes);
  if (fread(data, 1, bytes, stdin) != bytes) exit(1);
  return data;
}

int main(void) {
  struct {
    int32_t format, rows, inputs, outputs, panel_bytes;
  } ask;
  while (fread(&ask, sizeof ask, 1, stdin) == 1) {
    float *in = receive(sizeof(float) * ask.rows * ask.inputs);
    uint8_t *panels = receive((size_t)(ask.outputs + COLUMNS - 1) / COLUMNS * ask.panel_bytes);
    void *prepared = malloc((size_t)ask.rows * headgate_prepared_bytes(ask.format, ask.inputs));
    float *out = malloc(sizeof(float) * ask.rows * ask.outputs);
    headgate_prepare(ask.format, in, ask.inputs, ask.rows, ask.inputs, prepared);
    headgate_multiply(ask.format, prepared, ask.rows, ask.inputs, panels, ask.panel_bytes, ask.outputs, out,
                      ask.outputs);
    fwrite(out, sizeof(float) * ask.rows, ask.outputs, stdout);
    fflush(stdout);
    free(in), free(panels), free(prepared), free(out);
  }
}
