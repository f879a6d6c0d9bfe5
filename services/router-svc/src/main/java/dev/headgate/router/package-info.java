/** Quarkus's wiring of the router, and its start and stop. docs/architecture.md follows one request through the packages. */
@NullMarked
package dev.headgate.router;

import org.jspecify.annotations.NullMarked;
