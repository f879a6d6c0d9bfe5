package dev.headgate.router.request;

import java.time.Duration;

/**
 * What a tenant has left of one of its rates.
 *
 * @param unit {@code requests} or {@code tokens}
 * @param limit how many it may use in a period
 * @param reset until all of them are there again
 */
public record Quota(String unit, int limit, int remaining, Duration reset) {}
