/** OpenTelemetry spans, which follow a request through the three services. */
@NullMarked
package dev.headgate.protocol.trace;

import org.jspecify.annotations.NullMarked;
