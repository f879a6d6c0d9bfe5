package dev.headgate.cli.serve;

import static java.util.stream.Collectors.joining;

import dev.headgate.launch.Flags;
import dev.headgate.launch.HostMemory;
import dev.headgate.launch.Launch;
import dev.headgate.launch.Ports;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.launch.Tls;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.UnknownHostException;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * The processes that {@code serve} runs. Settings and keys reach them as variables, which {@code ps} does not show.
 *
 * @param shutdownGrace how long the router lets requests go on after SIGTERM
 * @param persistTime how long the workers then have to complete their disk cache
 */
record Stack(Service router, List<Service> workers, Duration shutdownGrace, Duration persistTime) {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final int MAX_PORT_ATTEMPTS = 1000;
    private static final int SECRET_BYTES = 32;

    static Stack plan(
            Settings settings, Map<String, String> inherited, Function<Role, List<String>> commands, int gpus) {
        String host = settings.get(Flags.HOST);
        int port = settings.get(Flags.PORT);
        Ports.requireFree(host, port);

        Optional<Tls> tls = Tls.of(settings);
        String secret = settings.get(Flags.CLUSTER_SECRET).orElseGet(Stack::newSecret);
        Set<Integer> usedPorts = new HashSet<>(Set.of(port));
        Map<String, String> hostShare = Map.of(
                Flags.WORKERS_PER_HOST.variable(),
                Integer.toString(settings.get(Flags.PREFILL_WORKERS) + settings.get(Flags.DECODE_WORKERS)),
                Flags.HOST_MEMORY.variable(),
                Long.toString(Math.max(1, HostMemory.availableBytes())));
        List<Service> workers = new ArrayList<>();
        for (Role role : List.of(Role.PREFILL, Role.DECODE)) {
            int count = settings.get(role == Role.PREFILL ? Flags.PREFILL_WORKERS : Flags.DECODE_WORKERS);
            for (int index = 0; index < count; index++) {
                int workerPort = claimFreePort(usedPorts);
                Map<String, String> environment = settings.environmentFor(role, inherited);
                environment.put(Flags.CLUSTER_SECRET.variable(), secret);
                environment.put(Flags.HOST.variable(), LOOPBACK.getHostAddress());
                environment.put(Flags.PORT.variable(), Integer.toString(workerPort));
                environment.putAll(gpuSettings(settings, gpus, workers.size()));
                environment.putAll(hostShare);
                // Workers listen on loopback only.
                environment.remove(Flags.SSL_CERTFILE.variable());
                environment.remove(Flags.SSL_KEYFILE.variable());
                URI url = url("http", LOOPBACK.getHostAddress(), workerPort);
                workers.add(
                        new Service(role.label() + "-" + index, role, url, null, commands.apply(role), environment));
            }
        }

        Map<String, String> environment = settings.environmentFor(Role.ROUTER, inherited);
        environment.put(Flags.CLUSTER_SECRET.variable(), secret);
        environment.put(Flags.PREFILL.variable(), urls(workers, Role.PREFILL));
        environment.put(Flags.DECODE.variable(), urls(workers, Role.DECODE));
        Service router = new Service(
                "router",
                Role.ROUTER,
                url(tls.isEmpty() ? "http" : "https", host, port),
                tls.orElse(null),
                commands.apply(Role.ROUTER),
                environment);
        return new Stack(
                router, List.copyOf(workers), settings.get(Flags.SHUTDOWN_GRACE), Launch.persistTime(settings));
    }

    /** Deals the GPUs out in turn, a run for each worker, and tells each worker how many others will be on its own. */
    static Map<String, String> gpuSettings(Settings settings, int gpus, int worker) {
        int base = settings.get(Flags.BASE_GPU_ID);
        int ranks = settings.get(Flags.TP_SIZE);
        int usable = (gpus - base) / ranks;
        if (usable < 1) {
            return Map.of();
        }
        int workers = settings.get(Flags.PREFILL_WORKERS) + settings.get(Flags.DECODE_WORKERS);
        int sharing = Math.ceilDiv(workers - worker % usable, usable);
        return Map.of(
                Flags.BASE_GPU_ID.variable(),
                Integer.toString(base + worker % usable * ranks),
                Flags.WORKERS_PER_GPU.variable(),
                Integer.toString(Math.max(sharing, settings.get(Flags.WORKERS_PER_GPU))));
    }

    /** The router is last. */
    List<Service> services() {
        return Stream.concat(workers.stream(), Stream.of(router)).toList();
    }

    private static String newSecret() {
        byte[] secret = new byte[SECRET_BYTES];
        new SecureRandom().nextBytes(secret);
        return HexFormat.of().formatHex(secret);
    }

    private static String urls(List<Service> workers, Role role) {
        return workers.stream()
                .filter(worker -> worker.role() == role)
                .map(worker -> worker.url().toString())
                .collect(joining(","));
    }

    /** Where a client on this machine reaches a server that listens on {@code host}, which may be a wildcard. */
    private static URI url(String scheme, String host, int port) {
        try {
            boolean wildcard = InetAddress.getAllByName(host)[0].isAnyLocalAddress();
            return new URI(scheme, null, wildcard ? LOOPBACK.getHostAddress() : host, port, null, null, null);
        } catch (UnknownHostException | URISyntaxException e) {
            throw new StartupException("--host " + host + " is not a usable host name or address", e);
        }
    }

    private static int claimFreePort(Set<Integer> used) {
        for (int attempt = 0; attempt < MAX_PORT_ATTEMPTS; attempt++) {
            try (ServerSocket socket = new ServerSocket(0, 1, LOOPBACK)) {
                if (used.add(socket.getLocalPort())) {
                    return socket.getLocalPort();
                }
            } catch (IOException e) {
                throw new StartupException("cannot open a loopback port for a worker: " + e.getMessage(), e);
            }
        }
        throw new StartupException("no loopback port is free for a worker");
    }
}
