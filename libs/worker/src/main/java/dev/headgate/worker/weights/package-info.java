/** Packs a CPU worker's weights once for a host, into a file that every worker maps. It runs while a worker loads. */
@NullMarked
package dev.headgate.worker.weights;

import org.jspecify.annotations.NullMarked;
