/** Which worker serves which model, from the flags, the admin routes and what the engines say. Plain Java. */
@NullMarked
package dev.headgate.router.cluster;

import org.jspecify.annotations.NullMarked;
