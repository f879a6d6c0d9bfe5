package dev.headgate.router.admission;

import static java.util.Objects.requireNonNull;

import dev.headgate.router.placement.Job;
import dev.headgate.router.request.Tenant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * The waiting jobs, in the order in which they will start: moved ones, then by priority, then fairly by tokens.
 *
 * <p>This is start-time fair queueing. A job's place is fixed when it arrives, by the tokens that its tenant has been
 * given and has waiting, over the tenant's weight. A tenant that was away has saved up nothing. A job that is not yet
 * ready keeps its place, and others pass it meanwhile.
 */
public final class FairQueue<J extends Job> implements Iterable<J> {
    private record Place<J>(J job, boolean moved, double start, double finish, double seniority) {}

    private final class Account {
        final SequencedSet<Place<J>> waiting = new LinkedHashSet<>();
        double served;
    }

    private final NavigableSet<Place<J>> order = new TreeSet<>(Comparator.comparing((Place<J> place) -> !place.moved())
            .thenComparingLong(place -> -(long) place.job().tenant().priority())
            .thenComparingDouble(Place::start)
            .thenComparingLong(place -> place.job().serial()));
    private final NavigableSet<Place<J>> ready = new TreeSet<>(order.comparator());
    private final Map<Job, Place<J>> places = new HashMap<>();
    private final Map<Tenant, Account> accounts = new HashMap<>();
    private final Map<Integer, Double> virtualTimeByPriority = new HashMap<>();

    /** @param seniority seconds that count as its age against peer routers' requests, beyond those that it has waited */
    public void add(J job, double tokens, double seniority) {
        Tenant tenant = job.tenant();
        Account account = accountOf(job);
        double start = Math.max(
                virtualTimeByPriority.getOrDefault(tenant.priority(), 0.0),
                account.waiting.isEmpty()
                        ? account.served
                        : account.waiting.getLast().finish());
        var place = new Place<>(job, false, start, start + tokens / tenant.weight(), seniority);
        account.waiting.add(place);
        insert(place);
    }

    /** A job that lost its worker has had its turn, and does not pay for another. */
    public void addMoved(J job) {
        insert(new Place<>(job, true, 0, 0, 0));
    }

    public void markReady(J job) {
        ready.add(requireNonNull(places.get(job)));
    }

    /** Takes out a job that starts, and charges its tenant. */
    public void take(J job) {
        Place<J> place = requireNonNull(places.get(job));
        if (!place.moved()) {
            Account account = accountOf(job);
            account.served = Math.max(account.served, place.finish());
            if (order.getFirst().job().equals(job)) {
                virtualTimeByPriority.merge(job.tenant().priority(), place.start(), Math::max);
            }
        }
        remove(job);
    }

    public void remove(J job) {
        Place<J> place = requireNonNull(places.remove(job));
        order.remove(place);
        ready.remove(place);
        accountOf(job).waiting.remove(place);
    }

    /** The first that is ready. */
    public @Nullable J head() {
        return ready.isEmpty() ? null : ready.getFirst().job();
    }

    J lastRefusable() {
        return order.reversed().stream()
                .map(Place::job)
                .filter(Job::refusable)
                .findFirst()
                .orElseThrow();
    }

    /** With their seniority, in the order of the queue. */
    public double[] ages(long nowNanos) {
        return order.stream()
                .mapToDouble(place -> place.job().age(nowNanos) + place.seniority())
                .toArray();
    }

    /** The length of the queue up to the last of these jobs. */
    int countThrough(List<? extends Job> jobs) {
        Place<J> last = jobs.stream()
                .map(places::get)
                .filter(Objects::nonNull)
                .max(order.comparator())
                .orElseThrow();
        return order.headSet(last, true).size();
    }

    /** Over a copy, so that the caller may remove jobs as it goes. */
    @Override
    public Iterator<J> iterator() {
        return order.stream().map(Place::job).toList().iterator();
    }

    private void insert(Place<J> place) {
        places.put(place.job(), place);
        order.add(place);
    }

    private Account accountOf(J job) {
        return accounts.computeIfAbsent(job.tenant(), _ -> new Account());
    }
}
