/** The HTTP API. A JSON route is a method of a Quarkus REST resource, and a path in {@code RouteGuard}. */
@NullMarked
package dev.headgate.router.api;

import org.jspecify.annotations.NullMarked;
