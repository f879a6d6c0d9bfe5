/**
 * The KV transfer: the two state machines of a transfer session, in which decode reads a prompt's KV from prefill. Both
 * run on their service's loop, and send copies and checksums to a background executor.
 */
@NullMarked
package dev.headgate.protocol.handover;

import org.jspecify.annotations.NullMarked;
