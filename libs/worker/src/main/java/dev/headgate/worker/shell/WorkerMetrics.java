package dev.headgate.worker.shell;

import dev.headgate.engine.Totals;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.TierUse;
import dev.headgate.worker.Backend;
import dev.headgate.worker.Worker;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.function.ToDoubleFunction;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** A worker's series. Each is read when it is scraped, and is 0 until the model is loaded. */
record WorkerMetrics(Worker worker, MeterRegistry registry) {
    private static final int RATED_PROMPT_TOKENS = 512;

    void register() {
        gauge(
                "running.requests",
                "Requests that hold pages",
                backend -> backend.engine().load().runningRequests());
        gauge(
                "waiting.requests",
                "Requests that wait for pages",
                backend -> backend.engine().load().waitingRequests());
        gauge(
                "kv.pages.capacity",
                "Pages in the pool",
                backend -> backend.pool().shape().pages());
        gauge(
                "kv.pages.in.use",
                "Pages held by a request or a transfer session",
                backend -> backend.engine().load().pagesInUse());
        gauge(
                "prefill.rate",
                "Estimated tokens per second for a prompt of " + RATED_PROMPT_TOKENS + " tokens",
                backend -> RATED_PROMPT_TOKENS / backend.engine().cost().prefillSeconds(0, RATED_PROMPT_TOKENS));
        counter("steps", "Engine steps", total(Totals::steps));
        String modes = "Engine steps, by whether a CUDA graph was replayed";
        counter("launched.steps", modes, total(Totals::graphSteps), "mode", "graph");
        counter("launched.steps", modes, total(Totals::eagerSteps), "mode", "eager");
        counter("prefilled.tokens", "Prompt tokens computed here", total(Totals::prefilledTokens));
        counter("cached.tokens", "Prompt tokens found in the prefix cache", total(Totals::cachedTokens));
        counter(
                "generated.tokens",
                "Output tokens sampled here, except first tokens that prefill sends to decode",
                total(Totals::generatedTokens));
        counter("drafted.tokens", "Guessed tokens that speculative decoding checked", total(Totals::draftedTokens));
        counter("accepted.draft.tokens", "Guessed tokens that were right", total(Totals::acceptedTokens));
        counter("preemptions", "Sequences that gave up their pages", total(Totals::preemptions));
        counter(
                "damaged.pages",
                "Cached blocks of any tier found damaged or gone, and so not used",
                total(Totals::damagedPages));
        Stream.of(Tier.values()).forEach(this::register);
    }

    private void register(Tier tier) {
        String[] tag = {"tier", tier.label()};
        counter(
                "cache.hit.tokens",
                "Cached prompt tokens, by the tier that they came from",
                total(totals -> totals.hitTokens(tier)),
                tag);
        if (tier != Tier.PEER) {
            ToDoubleFunction<Backend> used = of(tier, TierUse::usedBytes);
            gauge("cache.used.bytes", "Bytes that a tier of the cache holds", used, tag);
            gauge(
                    "cache.capacity.bytes",
                    "Bytes that a tier of the cache can hold",
                    of(tier, TierUse::capacityBytes),
                    tag);
            gauge(
                    "cache.pages",
                    "What a tier of the cache holds, in pages' worth of bytes",
                    backend -> Math.floor(
                            used.applyAsDouble(backend) / backend.pool().blockBytes(Block.Kind.PAGE)),
                    tag);
        }
        if (tier != Tier.DEVICE) {
            counter(
                    "cache.loaded.tokens",
                    "Tokens whose KV was read from a tier",
                    of(tier, TierUse::loadedTokens),
                    tag);
        }
        if (tier == Tier.HOST || tier == Tier.DISK) {
            counter(
                    "cache.dropped.blocks",
                    "Blocks that were meant for a tier and could not be written",
                    of(tier, TierUse::droppedBlocks),
                    tag);
        }
    }

    private void gauge(String name, String help, ToDoubleFunction<Backend> value, String... tags) {
        Gauge.builder("headgate." + name, worker, loaded(value))
                .description(help)
                .tags(tags)
                .register(registry);
    }

    private void counter(String name, String help, ToDoubleFunction<Backend> value, String... tags) {
        FunctionCounter.builder("headgate." + name, worker, loaded(value))
                .description(help)
                .tags(tags)
                .register(registry);
    }

    private static ToDoubleFunction<Backend> total(ToLongFunction<Totals> value) {
        return backend -> (double) value.applyAsLong(backend.engine().totals());
    }

    private static ToDoubleFunction<Backend> of(Tier tier, ToLongFunction<TierUse> value) {
        return backend -> (double) backend.engine().cache().use().stream()
                .filter(use -> use.tier() == tier)
                .mapToLong(value)
                .sum();
    }

    private static ToDoubleFunction<Worker> loaded(ToDoubleFunction<Backend> value) {
        return worker -> worker.backend().map(value::applyAsDouble).orElse(0.0);
    }
}
