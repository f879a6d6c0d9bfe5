/**
 * Products with weights, one kernel for each format: in Java, and in C for each instruction set. Any thread may call a
 * kernel. It is internal to the CPU backend, apart from {@link KernelSet}.
 */
@NullMarked
package dev.headgate.runtime.cpu.product;

import org.jspecify.annotations.NullMarked;
