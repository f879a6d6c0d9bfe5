package dev.headgate.launch;

import java.util.List;
import java.util.Optional;

/**
 * One entry of the config file's {@code tenants}. An empty limit is no limit.
 *
 * @param weight its share of a busy cluster, relative to the others of its priority
 * @param priority a higher one goes first
 * @param cacheGroup tenants share cached prefixes only if this is equal; it is the name unless configured
 */
public record TenantConfig(
        String name,
        List<String> keys,
        Optional<Integer> maxConcurrentRequests,
        Optional<Rate> requestRate,
        Optional<Rate> tokenRate,
        double weight,
        int priority,
        String cacheGroup) {

    public TenantConfig {
        keys = List.copyOf(keys);
    }

    /** Leaves out the keys. */
    @Override
    public String toString() {
        return "tenant " + name;
    }
}
