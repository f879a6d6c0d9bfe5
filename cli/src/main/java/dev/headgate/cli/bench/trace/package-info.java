/** {@code headgate bench trace}: replays recorded traffic, and reports how much of it the server's cache supplied. */
@NullMarked
package dev.headgate.cli.bench.trace;

import org.jspecify.annotations.NullMarked;
