package dev.headgate.router.tenant;

import dev.headgate.launch.TenantConfig;
import dev.headgate.router.request.Tenant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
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

    private final Map<String, Allowance> byName = new HashMap<>();

    public Allowances(List<TenantConfig> tenants, LongSupplier nanoClock) {
        byName.put(UNLIMITED.name(), new Allowance(UNLIMITED, nanoClock));
        tenants.forEach(tenant -> byName.put(tenant.name(), new Allowance(tenant, nanoClock)));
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
