/** Checkpoints that were quantised by other tools, read as formats that the product kernels have. */
@NullMarked
package dev.headgate.engine.model.quantized;

import org.jspecify.annotations.NullMarked;
