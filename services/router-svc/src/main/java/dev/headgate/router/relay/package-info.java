/**
 * Requests that go to other engines as their clients wrote them, and the replies that come back: what the router must
 * read of them, and the little that it changes. It knows routes, but no engine. Plain Java.
 */
@NullMarked
package dev.headgate.router.relay;

import org.jspecify.annotations.NullMarked;
