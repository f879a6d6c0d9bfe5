package dev.headgate.cli.bench.overload;

import java.time.Duration;
import java.util.Optional;

/**
 * One client, as planned.
 *
 * @param at since the start of the run
 * @param prefillSeconds what its prompt should cost an idle server
 * @param abortAfter when it hangs up, whatever it has got by then; since its arrival
 */
record Arrival(ClientGroup group, Duration at, double prefillSeconds, Optional<Duration> abortAfter) {}
