package dev.headgate.router.workers;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import java.io.UncheckedIOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.URI;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Pattern;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** Keeps the workers in step with the addresses that the workers' DNS names stand for. */
public final class Discovery {
    private static final Logger LOG = Logger.getLogger(Discovery.class);
    private static final Duration INTERVAL = Duration.ofSeconds(2);
    private static final Pattern ONE_ADDRESS = Pattern.compile("localhost|[0-9.]+|\\[.*]");

    /** Looks a name up without blocking the caller. The result always completes, on any thread. */
    @FunctionalInterface
    public interface Resolver {
        CompletionStage<List<InetAddress>> resolve(String name);
    }

    private final Members members;
    private final Loop loop;
    private final Resolver resolver;
    private final Set<URI> fixed = new HashSet<>();
    private final List<Name> names = new ArrayList<>();

    /** Those that no name lists any more, while they finish their requests. */
    private final Set<URI> leaving = new LinkedHashSet<>();

    public Discovery(Members members, Loop loop, Resolver resolver) {
        this.members = members;
        this.loop = loop;
        this.resolver = resolver;
    }

    /** Whether it stands for a changing set of addresses. */
    public static boolean isName(URI url) {
        return !ONE_ADDRESS.matcher(url.getHost()).matches();
    }

    /** The system's resolver. A name has one lookup under way at most, and the system bounds its time. */
    public static Resolver system() {
        ExecutorService threads = Executors.newCachedThreadPool(
                Thread.ofPlatform().daemon().name("dns").factory());
        return name -> CompletableFuture.supplyAsync(
                () -> {
                    try {
                        return List.of(InetAddress.getAllByName(name));
                    } catch (UnknownHostException e) {
                        throw new UncheckedIOException(e);
                    }
                },
                threads);
    }

    /** Call on the loop. */
    public void follow(Listing listing) {
        if (!isName(listing.url())) {
            fixed.add(listing.url());
            members.add(listing);
        } else {
            names.add(new Name(listing));
            names.getLast().lookUp();
        }
    }

    private void retire() {
        for (URI url : List.copyOf(leaving)) {
            if (members.statusesOf(url).stream()
                    .filter(Discovery::reachable)
                    .allMatch(worker -> requireNonNull(worker.report()).load().equals(LoadReport.Load.IDLE))) {
                leaving.remove(url);
                members.remove(url);
            }
        }
    }

    private static boolean reachable(WorkerStatus worker) {
        return worker.report() != null && worker.state() != LoadReport.State.DOWN;
    }

    private @Nullable WorkerStatus find(URI address) {
        return members.statusesOf(address).stream().findFirst().orElse(null);
    }

    private final class Name {
        private final URI url;
        private final Listing listing;
        private final Set<URI> addresses = new LinkedHashSet<>();
        private boolean failing;

        Name(Listing listing) {
            this.url = listing.url();
            this.listing = listing;
        }

        @SuppressWarnings("FutureReturnValueIgnored") // the last stage handles every outcome
        void lookUp() {
            resolver.resolve(url.getHost())
                    .whenCompleteAsync(
                            (found, failure) -> {
                                loop.schedule(INTERVAL, this::lookUp);
                                retire();
                                update(failure == null ? urls(found) : survivors());
                                failing = failure != null;
                            },
                            loop);
        }

        /** A name without addresses looks the same as DNS being down, so only workers that are down are dropped. */
        private List<URI> survivors() {
            if (!failing) {
                LOG.warnf("%s does not resolve; the workers that it named are kept while they answer", url.getHost());
            }
            return addresses.stream()
                    .filter(address -> members.statusesOf(address).stream().allMatch(Discovery::reachable))
                    .toList();
        }

        /** A host with both kinds of address is one worker, so IPv6 counts only where there is no IPv4. */
        private List<URI> urls(List<InetAddress> found) {
            boolean ipv4 = found.stream().anyMatch(Inet4Address.class::isInstance);
            return found.stream()
                    .filter(address -> address instanceof Inet4Address == ipv4)
                    .map(address -> ipv4 ? address.getHostAddress() : "[" + address.getHostAddress() + "]")
                    .map(host -> URI.create(url.getScheme() + "://" + host + ":" + url.getPort()))
                    .toList();
        }

        /** Only changes count, so a worker that the operator has drained or removed stays so. */
        private void update(List<URI> current) {
            for (URI address : List.copyOf(addresses)) {
                if (!current.contains(address)) {
                    addresses.remove(address);
                    leave(address);
                }
            }
            for (URI address : current) {
                if (!addresses.contains(address) && !members.isFull()) {
                    join(address);
                }
            }
        }

        private void join(URI address) {
            WorkerStatus known = find(address);
            if (known != null && known.kind() != listing.kind()) {
                if (!leaving.contains(address) && known.state() != LoadReport.State.DOWN) {
                    return; // The next lookup tries again.
                }
                members.remove(address);
            }
            leaving.remove(address);
            LOG.infof("%s now names %s", url.getHost(), address);
            addresses.add(address);
            members.add(listing.resolvedTo(address));
        }

        private void leave(URI address) {
            WorkerStatus known = find(address);
            if (known != null
                    && known.kind() == listing.kind()
                    && !fixed.contains(address)
                    && names.stream()
                            .noneMatch(name ->
                                    name.listing.kind() == listing.kind() && name.addresses.contains(address))) {
                LOG.infof("%s no longer names %s, which gets no new work", url.getHost(), address);
                members.drain(address);
                leaving.add(address);
            }
        }
    }
}
