/** Headgate's own workers, which push their load and the changes of their caches over standing streams. */
@NullMarked
package dev.headgate.router.workers.headgate;

import org.jspecify.annotations.NullMarked;
