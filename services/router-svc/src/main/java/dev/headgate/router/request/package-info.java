/**
 * The values that every stage shares: what is asked of the cluster, through {@code Generator}, and the record of how it
 * went. All are immutable, and this package uses no other of the router.
 */
@NullMarked
package dev.headgate.router.request;

import org.jspecify.annotations.NullMarked;
