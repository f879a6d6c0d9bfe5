package dev.headgate.router.request;

/**
 * Whose request it is, as far as the queue and the caches care.
 *
 * @param weight its share of tokens, against those of the tenants with the same priority
 * @param priority a higher one goes first
 * @param cacheGroup it shares cached prefixes with the tenants of this group, and with no other
 * @param maxChoices how many choices of its requests may be queued or running at once
 */
public record Tenant(String name, double weight, int priority, String cacheGroup, int maxChoices) {
    public static final int UNLIMITED = Integer.MAX_VALUE;
    public static final Tenant DEFAULT = new Tenant("default", 1, 0);

    public Tenant(String name, double weight, int priority) {
        this(name, weight, priority, name, UNLIMITED);
    }
}
