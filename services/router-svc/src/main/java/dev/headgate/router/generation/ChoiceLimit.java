package dev.headgate.router.generation;

import dev.headgate.router.request.Tenant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/**
 * Keeps a tenant from filling the workers with the choices of a few requests. Each of its requests always has one choice
 * under way, since its deadline runs, and what is left of the tenant's limit goes to the oldest.
 */
final class ChoiceLimit {
    private ChoiceLimit() {}

    /** The held sequences that may join the queue, now that {@code changed} has arrived or one of its own has ended. */
    static List<Sequence> releasable(Request changed, Collection<Request> active) {
        Tenant tenant = changed.tenant();
        if (tenant.maxChoices() == Tenant.UNLIMITED) {
            return changed.held(Tenant.UNLIMITED);
        }
        List<Request> requests = active.stream()
                .filter(request -> request.tenant().name().equals(tenant.name()))
                .toList();
        long spare = tenant.maxChoices()
                - requests.stream()
                        .mapToLong(request -> Math.max(1, request.underWay()))
                        .sum();
        List<Sequence> released = new ArrayList<>();
        for (Request request : requests) {
            int due = request.underWay() == 0 ? 1 : 0;
            List<Sequence> next = request.held(due + Math.max(0, spare));
            released.addAll(next);
            spare -= next.size() - due;
        }
        return released;
    }
}
