/** llama.cpp's {@code llama-server} as a worker. */
@NullMarked
package dev.headgate.router.workers.llamacpp;

import org.jspecify.annotations.NullMarked;
