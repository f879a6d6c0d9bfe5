package dev.headgate.router.access;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headgate.launch.TenantConfig;
import dev.headgate.router.request.Tenant;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Every key, and whose it is. */
public final class Keyring {
    record Holder(Tenant tenant, boolean admin) {}

    private record Entry(byte[] digest, Holder holder) {}

    private final List<Entry> entries = new ArrayList<>();

    public Keyring(List<String> apiKeys, Optional<String> adminKey, List<TenantConfig> tenants) {
        adminKey.ifPresent(key -> add(key, new Holder(Tenant.DEFAULT, true)));
        boolean onlyKeys = adminKey.isEmpty() && tenants.isEmpty();
        apiKeys.stream()
                .filter(key -> !adminKey.equals(Optional.of(key)))
                .forEach(key -> add(key, new Holder(Tenant.DEFAULT, onlyKeys)));
        for (TenantConfig config : tenants) {
            var holder = new Holder(
                    new Tenant(
                            config.name(),
                            config.weight(),
                            config.priority(),
                            config.cacheGroup(),
                            config.maxConcurrentRequests().orElse(Tenant.UNLIMITED)),
                    false);
            config.keys().forEach(key -> add(key, holder));
        }
    }

    /** What an operator should hear at the start about these keys, on a router that listens at {@code host}. */
    public Optional<String> warning(String host) {
        if (isEmpty() && !isLoopback(host)) {
            return Optional.of(
                    "Listening on " + host
                            + " without a key: whoever can reach it can use the model, and add or remove workers. Set --api-key.");
        }
        return isEmpty() || hasAdmin()
                ? Optional.empty()
                : Optional.of(
                        "There are tenants but no --admin-key, so the console, /status and the other admin routes are closed to all.");
    }

    boolean isEmpty() {
        return entries.isEmpty();
    }

    boolean hasAdmin() {
        return entries.stream().anyMatch(entry -> entry.holder().admin());
    }

    /** Compares digests, and all of them, so that the time taken tells nothing of a key's text, length or place. */
    Optional<Holder> find(String key) {
        byte[] digest = digest(key);
        Holder found = null;
        for (Entry entry : entries) {
            if (MessageDigest.isEqual(entry.digest(), digest)) {
                found = entry.holder();
            }
        }
        return Optional.ofNullable(found);
    }

    private void add(String key, Holder holder) {
        entries.add(new Entry(digest(key), holder));
    }

    private static boolean isLoopback(String host) {
        try {
            return Arrays.stream(InetAddress.getAllByName(host)).allMatch(InetAddress::isLoopbackAddress);
        } catch (UnknownHostException _) {
            return false;
        }
    }

    private static byte[] digest(String key) {
        try {
            return MessageDigest.getInstance("SHA-256").digest(key.getBytes(UTF_8));
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException("every JDK has SHA-256", e);
        }
    }
}
