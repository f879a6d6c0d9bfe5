/**
 * The router's view of its workers. A kind of worker is a package below this one that implements {@code Worker}; health,
 * draining and discovery are the same for all kinds. Plain Java, called on the dispatcher's loop.
 */
@NullMarked
package dev.headgate.router.workers;

import org.jspecify.annotations.NullMarked;
