/**
 * Each tenant's own limits, applied before the cluster's admission. {@code TenantLimiter} is the place to start. Any
 * thread may call this package, which knows nothing of HTTP.
 */
@NullMarked
package dev.headgate.router.tenant;

import org.jspecify.annotations.NullMarked;
