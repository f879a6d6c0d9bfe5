package dev.headgate.router.models;

import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.PromptEstimator;
import dev.headgate.router.request.Generator;
import java.net.URI;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A model that other engines serve, as far as they have described it. */
public final class RelayedModel implements ModelRegistry.Model {
    /**
     * What one engine says of it.
     *
     * @param shortName another spelling of its name; null if there is none
     * @param takesAdapterSuffix whether {@code MODEL:ADAPTER} names a LoRA adapter
     * @param cutsPrompts whether the engine would silently cut a prompt that is too long
     * @param lacked the newer routes that it does not have
     */
    public record Offer(
            @Nullable String shortName,
            Set<String> adapters,
            boolean takesAdapterSuffix,
            boolean cutsPrompts,
            Set<EngineRoute> lacked) {}

    private final String name;
    private final Generator generator;
    private final PromptEstimator estimator = new PromptEstimator();
    private final Instant since = Instant.now();
    private final Map<URI, Offer> offers = new ConcurrentHashMap<>();

    public RelayedModel(String name, Generator generator) {
        this.name = name;
        this.generator = generator;
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public Generator generator() {
        return generator;
    }

    /** {@link Integer#MAX_VALUE} while no engine has said. */
    @Override
    public int contextTokens() {
        return generator.maxSequenceTokens().orElse(Integer.MAX_VALUE);
    }

    @Override
    public Instant since() {
        return since;
    }

    @Override
    public Stream<String> adapters() {
        return offers.values().stream()
                .flatMap(offer -> offer.adapters().stream())
                .distinct()
                .sorted();
    }

    public PromptEstimator estimator() {
        return estimator;
    }

    public boolean cutsPrompts() {
        return offers.values().stream().anyMatch(Offer::cutsPrompts);
    }

    public boolean someEngineLacks(EngineRoute route) {
        return offers.values().stream().anyMatch(offer -> offer.lacked().contains(route));
    }

    public void offer(URI engine, Offer offer) {
        offers.put(engine, offer);
    }

    /** True if no engine is left. */
    public boolean withdraw(URI engine) {
        offers.remove(engine);
        return offers.isEmpty();
    }

    /** By any name that an engine would take but its own. */
    Optional<ModelRegistry.Match> match(String asked) {
        for (Offer offer : offers.values()) {
            if (asked.equals(offer.shortName())) {
                return Optional.of(new ModelRegistry.Match(this, null));
            } else if (offer.adapters().contains(asked)) {
                return Optional.of(new ModelRegistry.Match(this, asked));
            } else if (offer.takesAdapterSuffix() && asked.startsWith(name + ":")) {
                return Optional.of(new ModelRegistry.Match(this, asked.substring(name.length())));
            }
        }
        return Optional.empty();
    }
}
