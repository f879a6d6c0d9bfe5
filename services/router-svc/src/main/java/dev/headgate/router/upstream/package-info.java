/** The HTTP client through which the router reaches other engines. */
@NullMarked
package dev.headgate.router.upstream;

import org.jspecify.annotations.NullMarked;
