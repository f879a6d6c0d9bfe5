/** All that concerns the other routers that use the same workers. Plain Java, on the dispatcher's loop. */
@NullMarked
package dev.headgate.router.peers;

import org.jspecify.annotations.NullMarked;
