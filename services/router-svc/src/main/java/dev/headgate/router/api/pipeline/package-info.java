/**
 * What every API shares: the template, the tokenizer, stops, tools and schemas. A {@code Dialect} gives it an {@code
 * InferenceRequest} and gets back {@code Output}s, so it knows no wire format. {@code Exchange} follows one request from
 * end to end, and is the place to start reading.
 *
 * <p>A request's state belongs to its connection's event loop. Only parsing, rendering and tokenizing, and the writing
 * of a very large JSON reply, run elsewhere.
 */
@NullMarked
package dev.headgate.router.api.pipeline;

import org.jspecify.annotations.NullMarked;
