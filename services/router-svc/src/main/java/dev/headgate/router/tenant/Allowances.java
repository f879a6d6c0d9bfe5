package dev.headgate.router.tenant;

import dev.headgate.launch.TenantConfig;
import dev.headgate.router.request.Quota;
import dev.headgate.router.request.Tenant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongSupplier;

/** The allowance of every tenant. The default tenant's has no limits. */
public final class Allowances {
    private static final TenantConfig UNLIMITED = new TenantConfig(
            Tenant.DEFAULT.name(),
            List.of(),
            Optional.empty(),
            Optional.empty(),
            Optional.empty(),
            Tenant.DEFAULT.weight(),
            Tenant.DEFAULT.priority(),
            Tenant.DEFAULT.cacheGroup());

    private final Map<String, Allowance> byName = new ConcurrentHashMap<>();
    private final LongSupplier nanoClock;

    public Allowances(List<TenantConfig> tenants, LongSupplier nanoClock) {
        this.nanoClock = nanoClock;
        byName.put(UNLIMITED.name(), new Allowance(UNLIMITED, nanoClock));
        change(tenants);
    }

    /** A tenant that is left out keeps its allowance, for the requests that have passed the key check. */
    public void change(List<TenantConfig> tenants) {
        for (TenantConfig tenant : tenants) {
            byName.computeIfAbsent(tenant.name(), _ -> new Allowance(tenant, nanoClock))
                    .change(tenant);
        }
    }

    public List<Quota> quotas(Tenant tenant) {
        return of(tenant.name()).quotas();
    }

    public Set<String> tenants() {
        return Set.copyOf(byName.keySet());
    }

    public int activeRequests(String tenant) {
        return of(tenant).activeRequests();
    }

    Allowance of(String tenant) {
        Allowance allowance = byName.get(tenant);
        if (allowance == null) {
            throw new IllegalArgumentException("there is no tenant " + tenant);
        }
        return allowance;
    }
}
