/** The HTTP API. {@code Dialects} lists the routes that take a prompt, and {@code RouteGuard} the JSON routes. */
@NullMarked
package dev.headgate.router.api;

import org.jspecify.annotations.NullMarked;
