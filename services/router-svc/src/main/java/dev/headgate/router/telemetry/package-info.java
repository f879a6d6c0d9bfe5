/** What the router tells those who watch it: metrics, one log line for each request, and spans. Thread-safe. */
@NullMarked
package dev.headgate.router.telemetry;

import org.jspecify.annotations.NullMarked;
