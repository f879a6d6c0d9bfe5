/** Ollama as a worker. */
@NullMarked
package dev.headgate.router.workers.ollama;

import org.jspecify.annotations.NullMarked;
