/** The prefill worker: computes prompts and lends their KV. Transfer sessions are plain Java on the worker's loop. */
@NullMarked
package dev.headgate.prefill;

import org.jspecify.annotations.NullMarked;
