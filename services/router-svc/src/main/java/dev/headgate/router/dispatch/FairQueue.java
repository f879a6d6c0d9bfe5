package dev.headgate.router.dispatch;

import static java.util.Objects.requireNonNull;

import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.NavigableSet;
import java.util.SequencedSet;
import java.util.TreeSet;

/**
 * The waiting requests, in the order in which they will start: moved ones, then by priority, then fairly by tokens.
 *
 * <p>This is start-time fair queueing. A request's place is fixed when it arrives, by the tokens that its tenant has
 * been given and has waiting, over the tenant's weight. A tenant that was away has saved up nothing.
 */
final class FairQueue implements Iterable<Request> {
    private record Place(Request request, boolean moved, double start, double finish) {}

    private static final class Account {
        final SequencedSet<Place> waiting = new LinkedHashSet<>();
        double served;
    }

    private final NavigableSet<Place> order = new TreeSet<>(Comparator.comparing((Place place) -> !place.moved())
            .thenComparingLong(place -> -(long) place.request().tenant().priority())
            .thenComparingDouble(Place::start)
            .thenComparingLong(place -> place.request().serial));
    private final Map<Request, Place> places = new HashMap<>();
    private final Map<Tenant, Account> accounts = new HashMap<>();
    private final Map<Integer, Double> virtualTimeByPriority = new HashMap<>();

    void add(Request request, double tokens) {
        Tenant tenant = request.tenant();
        Account account = accountOf(request);
        double start = Math.max(
                virtualTimeByPriority.getOrDefault(tenant.priority(), 0.0),
                account.waiting.isEmpty()
                        ? account.served
                        : account.waiting.getLast().finish());
        var place = new Place(request, false, start, start + tokens / tenant.weight());
        account.waiting.add(place);
        insert(place);
    }

    /** A request that lost its worker has had its turn, and does not pay for another. */
    void addMoved(Request request) {
        insert(new Place(request, true, 0, 0));
    }

    /** Takes out a request that starts, and charges its tenant. */
    void take(Request request) {
        Place place = requireNonNull(places.get(request));
        if (!place.moved()) {
            Account account = accountOf(request);
            account.served = Math.max(account.served, place.finish());
            if (first() == request) {
                virtualTimeByPriority.merge(request.tenant().priority(), place.start(), Math::max);
            }
        }
        remove(request);
    }

    void remove(Request request) {
        Place place = places.remove(request);
        if (place != null) {
            order.remove(place);
            accountOf(request).waiting.remove(place);
        }
    }

    Request first() {
        return order.getFirst().request();
    }

    Request last() {
        return order.getLast().request();
    }

    /** With their seniority, in the order of the queue. */
    double[] ages(long nowNanos) {
        return order.stream()
                .mapToDouble(place -> place.request().age(nowNanos) + place.request().seniority)
                .toArray();
    }

    int size() {
        return order.size();
    }

    boolean isEmpty() {
        return order.isEmpty();
    }

    /** Over a copy, so that the caller may remove requests as it goes. */
    @Override
    public Iterator<Request> iterator() {
        return order.stream().map(Place::request).toList().iterator();
    }

    private void insert(Place place) {
        places.put(place.request(), place);
        order.add(place);
    }

    private Account accountOf(Request request) {
        return accounts.computeIfAbsent(request.tenant(), _ -> new Account());
    }
}
