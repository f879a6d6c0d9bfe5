/**
 * Other engines as workers. {@code Engines} watches each address and finds its models. {@code EngineWorker} learns what
 * Headgate's own workers would report, and {@code EngineCall} is one attempt. What is particular to an engine is its
 * {@code Adapter}. Plain Java, on the dispatcher's loop.
 */
@NullMarked
package dev.headgate.router.workers.engine;

import org.jspecify.annotations.NullMarked;
