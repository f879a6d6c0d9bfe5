/**
 * {@code headgate bench overload}: offers a server more prefill than it can do, and reports what became of it.
 *
 * <p>{@code Calibration} finds what a prompt costs, {@code Traffic} draws who arrives when, {@code Experiment} plays
 * that through {@code Clients}, and {@code GroupStats} counts. Each client has a virtual thread; the rest belongs to
 * the main thread.
 */
@NullMarked
package dev.headgate.cli.bench.overload;

import org.jspecify.annotations.NullMarked;
