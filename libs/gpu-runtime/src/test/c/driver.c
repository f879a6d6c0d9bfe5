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

// Asked for with no outputs, or with minus one to resume.
static void accumulate(int format, int rows, int depth, int panel_bytes, int resume) {
  float *in = receive(sizeof(float) * rows * IN_STRIDE);
  float *out = receive(sizeof(float) * rows * COLUMNS);
  uint8_t *panel = receive(panel_bytes);
  headgate_accumulate(format, in, rows, panel, depth, out, COLUMNS, resume, panel);
  fwrite(out, sizeof(float) * rows, COLUMNS, stdout);
  fflush(stdout);
  free(in), free(out), free(panel);
}

int main(void) {
  struct {
    int32_t format, rows, inputs, outputs, panel_bytes;
  } ask;
  while (fread(&ask, sizeof ask, 1, stdin) == 1) {
    if (ask.outputs <= 0) {
      accumulate(ask.format, ask.rows, ask.inputs, ask.panel_bytes, -ask.outputs);
      continue;
    }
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
