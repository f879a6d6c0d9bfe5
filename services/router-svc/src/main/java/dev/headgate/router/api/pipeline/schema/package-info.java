/** Turns JSON schemas into grammars. Plain Java; an instance serves one request, on one thread. */
@NullMarked
package dev.headgate.router.api.pipeline.schema;

import org.jspecify.annotations.NullMarked;
