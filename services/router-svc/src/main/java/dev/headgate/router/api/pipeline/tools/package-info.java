/** The ways in which models write reasoning and calls to tools: reading them, and demanding them. Plain Java. */
@NullMarked
package dev.headgate.router.api.pipeline.tools;

import org.jspecify.annotations.NullMarked;
