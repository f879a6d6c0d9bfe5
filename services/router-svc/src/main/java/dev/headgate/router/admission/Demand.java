package dev.headgate.router.admission;

import dev.headgate.router.request.Seconds;
import dev.headgate.router.request.Tenant;
import java.util.LinkedHashMap;
import java.util.Map;

/** What each tenant has asked for lately, and so what the others will take from a tenant's queue by passing it. */
final class Demand {
    private static final double MEMORY_SECONDS = 30;

    /** Arrivals come in bursts, so the mean rate is not enough to leave. */
    private static final double HEADROOM = 1.5;

    private static final double NEGLIGIBLE = 0.001;
    private static final double LEAST_SHARE = 0.05;

    private record Rate(double share, long atNanos) {
        double at(long nowNanos) {
            return share * Math.exp(-Seconds.between(atNanos, nowNanos) / MEMORY_SECONDS);
        }
    }

    private final Map<Tenant, Rate> rates = new LinkedHashMap<>();

    /** @param clusterSeconds how long the request would keep all of prefill busy */
    void offer(Tenant tenant, double clusterSeconds, long nowNanos) {
        // After a reload, a tenant's earlier weight or priority must not pass for another tenant.
        rates.keySet().stream()
                .filter(known -> known.name().equals(tenant.name()) && !known.equals(tenant))
                .findAny()
                .ifPresent(earlier -> rates.put(tenant, rates.remove(earlier)));
        rates.merge(
                tenant,
                new Rate(clusterSeconds / MEMORY_SECONDS, nowNanos),
                (old, added) -> new Rate(old.at(nowNanos) + added.share(), nowNanos));
        rates.entrySet()
                .removeIf(entry ->
                        !entry.getKey().equals(tenant) && entry.getValue().at(nowNanos) < NEGLIGIBLE);
    }

    /** Whether it asks for no more than its share, while another tenant asks for more than its own. */
    boolean isCrowdedOut(Tenant tenant, long nowNanos) {
        return !exceedsShare(tenant, nowNanos)
                && rates.keySet().stream().anyMatch(other -> exceedsShare(other, nowNanos));
    }

    private boolean exceedsShare(Tenant tenant, long nowNanos) {
        Rate rate = rates.get(tenant);
        return rate != null
                && rate.at(nowNanos)
                        > tenant.weight()
                                / rates.keySet().stream()
                                        .mapToDouble(Tenant::weight)
                                        .sum();
    }

    /** The part of the cluster's time that this tenant can count on. */
    double shareLeftFor(Tenant tenant, long nowNanos) {
        double peerWeight = rates.keySet().stream()
                .filter(other -> other.priority() == tenant.priority())
                .mapToDouble(Tenant::weight)
                .sum();
        double takenAbove = 0;
        double takenBeside = 0;
        for (Map.Entry<Tenant, Rate> entry : rates.entrySet()) {
            Tenant other = entry.getKey();
            double wanted = HEADROOM * entry.getValue().at(nowNanos);
            if (other.priority() > tenant.priority()) {
                takenAbove += wanted;
            } else if (other.priority() == tenant.priority() && !other.equals(tenant)) {
                takenBeside += Math.min(wanted, other.weight() / peerWeight);
            }
        }
        return Math.max(LEAST_SHARE, Math.max(0, 1 - takenAbove) * (1 - takenBeside));
    }
}
