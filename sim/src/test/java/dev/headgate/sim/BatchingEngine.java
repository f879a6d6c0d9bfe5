package dev.headgate.sim;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.relay.Trees;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Another engine, with continuous batching, chunked prefill, a prefix cache and an unbounded queue. One word is one
 * token. By default it has the incident's speed.
 */
final class BatchingEngine {
    enum Kind {
        /** It tells its slots, its queue and its prefill rate. */
        SGLANG,
        /** It tells its queue and its prefill rate. */
        VLLM,
        /** It tells nothing, and is first taken to have one slot. */
        OLLAMA,
        /** It tells nothing. */
        OTHER
    }

    private static final int BLOCK_CHARS = 256;

    private static final class Job {
        VirtualEngines.Connection connection;
        boolean streamed;
        List<Integer> blocks = List.of();
        int promptTokens;
        int cachedTokens;
        int computedTokens;
        int maxTokens;
        int outputTokens;
    }

    /** A data-parallel rank, which has its own steps. */
    private static final class Rank {
        final List<Job> running = new ArrayList<>();
        boolean stepping;
    }

    private final World world;
    private final Kind kind;
    private final Queue<Job> waiting = new ArrayDeque<>();
    private final List<Rank> ranks = new ArrayList<>(List.of(new Rank()));
    private final Set<Integer> cache = new HashSet<>();
    private double prefillSeconds;
    private boolean hung;
    private boolean dead;

    /** Whether it answers each completion with a 500. */
    boolean failing;

    String model = "big";
    int slots = 256;
    int chunkTokens = 4096;
    double tokensPerSecond = 3_350;
    double stepSeconds = 0.02;
    double streamSeconds = 0.0002;

    long prefilledTokens;
    long generatedTokens;
    int requests;
    int mostRunning;
    int mostWaiting;

    BatchingEngine(World world, Kind kind) {
        this.world = world;
        this.kind = kind;
    }

    BatchingEngine with(Consumer<BatchingEngine> change) {
        change.accept(this);
        return this;
    }

    void addRanks(int count) {
        IntStream.range(0, count).forEach(_ -> ranks.add(new Rank()));
    }

    /** As if it had served others before the router came. */
    void hasServed() {
        prefilledTokens += 1_000_000;
        prefillSeconds += 1_000_000 / tokensPerSecond;
    }

    /** A request that does not come through the router. */
    void acceptOutside(int promptTokens, int maxTokens) {
        var job = new Job();
        job.promptTokens = promptTokens;
        job.maxTokens = maxTokens;
        enqueue(job);
    }

    void hang(boolean value) {
        hung = value;
        ranks.forEach(this::step);
    }

    void kill() {
        dead = true;
        jobs().filter(job -> job.connection != null).forEach(job -> job.connection.reset());
        waiting.clear();
        ranks.forEach(rank -> rank.running.clear());
    }

    /** It forgets one running request, and leaves its connection open. */
    void dropOne() {
        ranks.getFirst().running.removeFirst();
    }

    void revive() {
        dead = false;
    }

    boolean isIdle() {
        return jobs().allMatch(job -> job.connection == null || job.connection.closed);
    }

    private Stream<Job> jobs() {
        return Stream.concat(waiting.stream(), ranks.stream().flatMap(rank -> rank.running.stream()));
    }

    void accept(String path, byte[] body, VirtualEngines.Connection connection) {
        int running = (int) jobs().count() - waiting.size();
        if (dead) {
            connection.reset();
        } else if (path.equals("/v1/models")) {
            connection.answer(
                    200,
                    json(
                            "{'data': [{'id': '%s', 'owned_by': '%s', 'max_model_len': 524288}]}",
                            model, kind.name().toLowerCase(Locale.ROOT)));
        } else if (path.equals("/v1/completions") && failing) {
            connection.answer(500, json("{'error': {'message': 'CUDA error'}}"));
        } else if (path.equals("/v1/completions")) {
            complete(Trees.parse(body), connection);
        } else if (kind == Kind.SGLANG && path.equals("/v1/loads")) {
            long queued = jobs().mapToLong(job -> job.promptTokens - job.computedTokens)
                    .sum();
            connection.answer(
                    200,
                    json(
                            """
                    {'loads': [{'max_running_requests': %d, 'num_running_reqs': %d, 'num_waiting_reqs': %d,
                    'num_waiting_uncached_tokens': %d, 'total_prefill_uncached_tokens': %d, 'total_prefill_busy_us': %d,
                    'num_used_tokens': %d}]}""",
                            slots * ranks.size(),
                            running,
                            waiting.size(),
                            queued,
                            prefilledTokens,
                            (long) (prefillSeconds * 1e6 / ranks.size()),
                            generatedTokens));
        } else if (kind == Kind.SGLANG && path.equals("/health_generate")) {
            complete(Trees.object().put("prompt", "one ").put("max_tokens", 1), connection);
        } else if (kind == Kind.VLLM && path.equals("/metrics")) {
            connection.answer(
                    200,
                    json(
                            """
                    vllm:num_requests_running %d
                    vllm:num_requests_waiting %d
                    vllm:request_prefill_kv_computed_tokens_sum %d
                    vllm:request_prefill_time_seconds_sum %s
                    vllm:generation_tokens_total %d
                    """,
                            running, waiting.size(), prefilledTokens, prefillSeconds / ranks.size(), generatedTokens));
        } else if (kind == Kind.OLLAMA && path.startsWith("/api/")) {
            connection.answer(
                    200, json("{'version': '0', 'models': [{'name': '%s', 'context_length': 524288}]}", model));
        } else {
            connection.answer(404, "{}");
        }
    }

    private void complete(JsonNode body, VirtualEngines.Connection connection) {
        String prompt = body.path("prompt").asText();
        var job = new Job();
        job.connection = connection;
        job.streamed = body.path("stream").asBoolean();
        job.promptTokens = Math.max(1, prompt.length() / 4);
        job.maxTokens = body.path("max_tokens").asInt();
        job.blocks = new ArrayList<>();
        for (int end = BLOCK_CHARS, hash = 0; end < prompt.length(); end += BLOCK_CHARS) {
            hash = 31 * hash + prompt.substring(end - BLOCK_CHARS, end).hashCode();
            job.blocks.add(hash);
        }
        requests++;
        enqueue(job);
    }

    private void enqueue(Job job) {
        waiting.add(job);
        ranks.forEach(this::step);
        mostWaiting = Math.max(mostWaiting, waiting.size());
    }

    private void step(Rank rank) {
        if (rank.stepping || hung) {
            return;
        }
        waiting.removeIf(job -> job.connection != null && job.connection.closed);
        rank.running.removeIf(job -> job.connection != null && job.connection.closed);
        int budget = chunkTokens;
        Map<Job, Integer> chunks = new LinkedHashMap<>();
        for (int at = 0; at < rank.running.size() || (budget > 0 && at < slots && admit(rank)); at++) {
            Job job = rank.running.get(at);
            chunks.put(job, Math.min(budget, job.promptTokens - job.computedTokens));
            budget -= chunks.get(job);
        }
        if (!chunks.isEmpty()) {
            int tokens = chunkTokens - budget;
            double seconds = stepSeconds + streamSeconds * chunks.size() + tokens / tokensPerSecond;
            mostRunning = Math.max(mostRunning, chunks.size());
            rank.stepping = true;
            world.after(World.seconds(seconds), () -> {
                rank.stepping = false;
                prefilledTokens += tokens;
                prefillSeconds += tokens > 0 ? seconds : 0;
                if (!dead) {
                    chunks.forEach((job, chunk) -> advance(rank, job, chunk));
                    step(rank);
                }
            });
        }
    }

    private boolean admit(Rank rank) {
        Job job = waiting.poll();
        if (job != null) {
            job.cachedTokens =
                    (int) job.blocks.stream().takeWhile(cache::contains).count() * BLOCK_CHARS / 4;
            job.computedTokens = job.cachedTokens;
            rank.running.add(job);
        }
        return job != null;
    }

    private void advance(Rank rank, Job job, int chunk) {
        job.computedTokens += chunk;
        if (job.computedTokens < job.promptTokens) {
            return;
        }
        if (job.outputTokens++ == 0) {
            cache.addAll(job.blocks);
        }
        generatedTokens++;
        boolean last = job.outputTokens == job.maxTokens;
        if (last) {
            rank.running.remove(job);
        }
        if (job.connection == null) {
            return;
        }
        String chunkOfReply = !last
                ? json("{'choices': [{'text': ' yes'}]}")
                : json("""
                    {'choices': [{'text': ' yes', 'finish_reason': 'length'}], 'usage': {'prompt_tokens': %d, \
                    'completion_tokens': %d, 'prompt_tokens_details': {'cached_tokens': %d}}}""", job.promptTokens, job.outputTokens, job.cachedTokens);
        if (job.streamed) {
            job.connection.event(chunkOfReply);
        }
        if (last && job.streamed) {
            job.connection.end();
        } else if (last) {
            job.connection.answer(200, chunkOfReply);
        }
    }

    @SuppressWarnings("AnnotateFormatMethod")
    private static String json(String format, Object... values) {
        return String.format(Locale.ROOT, format, values).replace('\'', '"');
    }
}
