/** Reads the GPUs' own counters through NVIDIA's management library. It needs no CUDA context, and changes nothing. */
@NullMarked
package dev.headgate.runtime.nvml;

import org.jspecify.annotations.NullMarked;
