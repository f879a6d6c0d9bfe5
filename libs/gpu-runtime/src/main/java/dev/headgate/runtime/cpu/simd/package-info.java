/**
 * The vector shapes and inner loops that the CPU's products and its attention share. It is internal to the CPU backend,
 * and keeps that package's rules.
 */
@NullMarked
package dev.headgate.runtime.cpu.simd;

import org.jspecify.annotations.NullMarked;
