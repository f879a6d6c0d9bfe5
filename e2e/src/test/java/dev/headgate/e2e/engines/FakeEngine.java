package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Failure.require;
import static dev.headgate.e2e.engines.Wire.json;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.e2e.engines.Job.State;
import dev.headgate.e2e.engines.Job.Stop;
import dev.headgate.e2e.engines.Words.Sequence;
import dev.headgate.e2e.harness.Endpoint;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/**
 * What the fakes share: slots and a queue, a prefix cache, faults, and a record of what happened. Prompts are computed one
 * at a time, and outputs together. Every setting but {@link #tls} may change while it runs.
 *
 * @param <E> the subclass, which the settings return
 */
public abstract class FakeEngine<E extends FakeEngine<E>> implements AutoCloseable {
    public static final String MODEL = "fake-model";

    private static final int CACHE_BLOCK_TOKENS = 16;
    private static final int EMBEDDING_SIZE = 8;
    private static final int NEVER = -1;

    record Load(int running, int waiting, int waitingTokens) {}

    /** @param afterTokens {@code NEVER} for a real status, before any work */
    private record Fault(int status, int afterTokens) {}

    volatile String model = MODEL;
    volatile int contextLength = 32_768;
    volatile int slots = 256;
    volatile boolean isEmbeddingModel;
    volatile boolean reportsCachedTokens;
    volatile boolean hung;

    private volatile String key;
    private volatile int answerTokens = 24;
    private volatile Duration promptTokenTime = Duration.ZERO;
    private volatile Duration outputTokenTime = Duration.ZERO;
    private volatile Duration disconnectDelay = Duration.ZERO;
    private volatile int fullBatch = Integer.MAX_VALUE;
    private volatile int dieAfterTokens = NEVER;
    private volatile int hangAfterTokens = NEVER;
    private volatile Load outsideLoad = new Load(0, 0, 0);
    private volatile Listener listener;
    private volatile int port;
    private boolean tls;

    // The monitor guards the rest.
    final List<Job> jobs = new ArrayList<>();
    final Set<Long> cachedBlocks = new HashSet<>();
    long prefillNanos;
    int prefills;
    long generatedTokens;
    int transfers;
    private final Queue<Fault> faults = new ArrayDeque<>();
    private final List<Received> requests = new ArrayList<>();
    private final List<String> violations = new ArrayList<>();
    private final List<Stop> stops = new ArrayList<>();
    private long prefilledTokens;
    private int mostRunning;

    /** Listens on a free port, or after {@link #kill} on the same one. */
    public E start() {
        listener = new Listener(port, tls, this::handle);
        port = listener.port();
        return set(cachedBlocks::clear);
    }

    /** Drops every connection and stops listening, as a process that dies does. */
    public void kill() {
        Listener dying = Monitor.get(() -> {
            Listener current = listener;
            listener = null;
            return current;
        });
        if (dying != null) {
            // First, so that these do not count as disconnects.
            Monitor.change(() -> jobs.forEach(job -> job.stop(Stop.DEATH)));
            dying.close();
        }
    }

    @Override
    public void close() {
        kill();
    }

    public URI url() {
        return URI.create((tls ? "https" : "http") + "://127.0.0.1:" + port);
    }

    public Endpoint endpoint() {
        return new Endpoint(url());
    }

    /** The PEM file that a client of {@link #tls} must trust. */
    public static Path certificate() {
        return Listener.Certificate.PEM;
    }

    public E tls() {
        return set(() -> tls = true);
    }

    public E apiKey(String required) {
        return set(() -> key = required);
    }

    public E model(String name) {
        return set(() -> model = name);
    }

    /** Serves embeddings and reranking, in place of generation. */
    public E embeddingModel() {
        return set(() -> isEmbeddingModel = true);
    }

    public E contextLength(int tokens) {
        return set(() -> contextLength = tokens);
    }

    public E slots(int count) {
        return set(() -> slots = count);
    }

    /** After how many tokens an answer stops, unless the request has {@code ignore_eos}. */
    public E answerTokens(int tokens) {
        return set(() -> answerTokens = tokens);
    }

    /** For each prompt token that is not in the cache. */
    public E promptTokenTime(Duration time) {
        return set(() -> promptTokenTime = time);
    }

    public E outputTokenTime(Duration time) {
        return set(() -> outputTokenTime = time);
    }

    /** Beyond this many running requests, tokens take longer and throughput stops growing. */
    public E fullBatch(int running) {
        return set(() -> fullBatch = running);
    }

    public E reportCachedTokens() {
        return set(() -> reportsCachedTokens = true);
    }

    /** Shows in the load reports, and delays nothing. */
    public E outsideLoad(int running, int waiting, int waitingTokens) {
        return set(() -> outsideLoad = new Load(running, waiting, waitingTokens));
    }

    public E noticeDisconnectsAfter(Duration delay) {
        return set(() -> disconnectDelay = delay);
    }

    /** Answers the next requests for the model with this status. */
    public E failNext(int count, int status) {
        return failNextInStream(count, status, NEVER);
    }

    /** Fails the next requests after this many tokens, which may be 0: a stream inside its 200, and others with the status. */
    public E failNextInStream(int count, int status, int afterTokens) {
        return set(() -> faults.addAll(Collections.nCopies(count, new Fault(status, afterTokens))));
    }

    /** Is killed, once, when a request has had this many tokens, which may be 0. */
    public E dieAfterTokens(int tokens) {
        return set(() -> dieAfterTokens = tokens);
    }

    /** Hangs, once, when a request has had this many tokens. */
    public E hangAfterTokens(int tokens) {
        return set(() -> hangAfterTokens = tokens);
    }

    /** Computes nothing until {@link #resume}. It still takes requests, and still looks healthy. */
    public E hang() {
        return set(() -> hung = true);
    }

    public E resume() {
        return set(() -> hung = false);
    }

    @SuppressWarnings("unchecked")
    final E set(Runnable change) {
        Monitor.change(() -> {
            change.run();
            admit();
        });
        return (E) this;
    }

    /** Every request so far, with probes. */
    public List<Received> requests() {
        return Monitor.get(() -> List.copyOf(requests));
    }

    /** The requests for the model. */
    public List<Received> inferences() {
        return requests().stream()
                .filter(request -> Route.of(request.path()).isPresent())
                .toList();
    }

    /** What the real engine would have rejected, hung on or silently got wrong. A GET that finds no route is only a probe. */
    public List<String> violations() {
        return Monitor.get(() -> List.copyOf(violations));
    }

    /** The requests that hold a slot. */
    public int running() {
        return count(Job::holdsSlot);
    }

    /** The requests that wait for a slot or for their other half. */
    public int waiting() {
        return count(job -> !job.holdsSlot());
    }

    public boolean isIdle() {
        return Monitor.get(jobs::isEmpty);
    }

    public int mostRunning() {
        return Monitor.get(() -> mostRunning);
    }

    /** How many requests ended early because their connection closed. */
    public int disconnects() {
        return stopped(Stop.DISCONNECT);
    }

    /** The prompt tokens that it computed, and so neither found in its cache nor got from another engine. */
    public long prefilledTokens() {
        return Monitor.get(() -> prefilledTokens);
    }

    /** How many prompts it got from a prefill engine. */
    public int transfers() {
        return Monitor.get(() -> transfers);
    }

    final int stopped(Stop reason) {
        return Monitor.get(() -> Collections.frequency(stops, reason));
    }

    final int count(Predicate<Job> which) {
        return Monitor.get(() -> (int) jobs.stream().filter(which).count());
    }

    /** What a rank reports, in sequences, with the outside load on the first. */
    final Load load(int rank) {
        return Monitor.get(() -> {
            Load outside = rank == 0 ? outsideLoad : new Load(0, 0, 0);
            List<Job> queued = jobs.stream()
                    .filter(job -> job.rank == rank && job.state == State.QUEUED)
                    .toList();
            return new Load(
                    outside.running() + slotsInUse(rank),
                    outside.waiting()
                            + queued.stream()
                                    .mapToInt(job -> job.choices.size())
                                    .sum(),
                    outside.waitingTokens()
                            + queued.stream().mapToInt(Job::promptTokens).sum());
        });
    }

    final boolean isAlive() {
        return listener != null;
    }

    final void note(Exchange exchange, String violation) {
        Monitor.change(() -> violations.add(exchange.request.path() + ": " + violation));
    }

    /** Answers a route that does not run the model, or returns false. */
    abstract boolean answer(Exchange exchange);

    abstract boolean serves(Route route);

    /** Throws what the engine answers with a real status, and gives the job its id. */
    abstract void validate(Job job);

    abstract ObjectNode error(Route route, Failure failure);

    boolean needsKey(String path) {
        return true;
    }

    /** Whether a stream's 200 comes before the request has queued, and not with its first chunk. */
    boolean answersAtOnce(Route route) {
        return true;
    }

    /** Whether a chat's finish reason has a chunk of its own. */
    boolean finishesChatApart() {
        return true;
    }

    ObjectNode errorEvent(Failure failure) {
        return error(Route.COMPLETIONS, failure);
    }

    void beforeQueue(Job job) {}

    void afterPrefill(Job job) {}

    /** Called with the monitor held, however the job ended. */
    void release(Job job) {}

    /** The reply that is not streamed. */
    JsonNode whole(Job job, ReplyWriter writer) {
        return writer.whole();
    }

    /** @param results each document's {@code index} and {@code relevance_score}, best first */
    JsonNode ranking(Job job, List<ObjectNode> results) {
        return json("{id:%s, model:%s, usage:%s, results:%s}", job.id, modelOf(job), inputUsage(job), results);
    }

    final String modelOf(Job job) {
        return job.body.path("model").asText(model);
    }

    private void handle(Exchange exchange) {
        Received request = exchange.request;
        Optional<Route> route = Route.of(request.path()).filter(this::serves);
        if (request.body().equals("{}") && Route.of(request.path()).isPresent()) {
            // The router asks whether the route exists.
            exchange.json(route.isPresent() ? 400 : 404, json("{detail:'No'}"));
            return;
        }
        Monitor.change(() -> requests.add(request));
        try {
            if (key != null
                    && needsKey(request.path())
                    && !("Bearer " + key).equals(request.headers().get("authorization"))) {
                note(exchange, "Unauthorized");
                exchange.json(401, json("{error:'Unauthorized'}"));
            } else if (route.isPresent() && request.method().equals("POST")) {
                infer(exchange, route.get());
            } else if (!answer(exchange)) {
                if (!request.method().equals("GET")) {
                    note(exchange, "Not Found");
                }
                exchange.json(404, json("{detail:'Not Found'}"));
            }
        } catch (Failure failure) {
            noteIfViolation(exchange, failure);
            exchange.json(failure.status, error(route.orElse(Route.COMPLETIONS), failure));
        } catch (RuntimeException bug) {
            note(exchange, "the fake itself failed: " + bug);
            throw bug;
        }
    }

    private void noteIfViolation(Exchange exchange, Failure failure) {
        if (failure.isViolation) {
            note(exchange, failure.getMessage());
        }
    }

    private void infer(Exchange exchange, Route route) {
        require(
                exchange.request.headers().getOrDefault("content-type", "").startsWith("application/json"),
                "Unsupported Media Type: Only 'application/json' is allowed");
        var job = new Job(exchange, route);
        validate(job);
        Fault fault = Monitor.get(faults::poll);
        if (fault != null && fault.afterTokens() == NEVER) {
            throw injected(fault);
        }
        ReplyWriter writer = switch (route) {
            case COMPLETIONS, CHAT -> new OpenAiWriter(this, job);
            case GENERATE -> new GenerateWriter(job);
            case RESPONSES -> new ResponsesWriter(job, modelOf(job));
            case MESSAGES -> new MessagesWriter(job, modelOf(job));
            case EMBEDDINGS, RERANK -> null;
        };
        try {
            run(job, writer, fault);
        } catch (Failure failure) {
            if (!job.stream) {
                throw failure;
            }
            noteIfViolation(exchange, failure);
            writer.fail(failure);
            exchange.end();
            return;
        } catch (CancellationException _) {
            if (job.stop != Stop.ABORT_REQUEST) {
                return;
            }
            job.choices.stream()
                    .filter(choice -> choice.finishReason == null)
                    .forEach(choice -> choice.finishReason = "abort");
        }
        if (job.stream) {
            writer.end();
            exchange.end();
        } else {
            exchange.json(200, route.generates() ? whole(job, writer) : pooled(job));
        }
    }

    private void run(Job job, ReplyWriter writer, Fault fault) {
        Monitor.change(() -> jobs.add(job));
        var _ = job.exchange.disconnected.thenRunAsync(
                () -> job.stop(Stop.DISCONNECT),
                CompletableFuture.delayedExecutor(disconnectDelay.toNanos(), TimeUnit.NANOSECONDS));
        try {
            if (job.stream && answersAtOnce(job.route)) {
                job.exchange.open();
                writer.begin();
            }
            beforeQueue(job);
            set(() -> job.state = State.QUEUED);
            job.await(job::holdsSlot);
            misbehave(job, fault, 0);
            prefill(job);
            afterPrefill(job);
            if (job.route.generates()) {
                decode(job, writer, fault);
            }
        } catch (CancellationException e) {
            Monitor.change(() -> stops.add(job.stop));
            throw e;
        } finally {
            set(() -> {
                jobs.remove(job);
                release(job);
            });
        }
    }

    /** Gives free slots to the queued jobs of each rank, in order. */
    private void admit() {
        Set<Integer> fullRanks = new HashSet<>();
        for (Job job : jobs) {
            if (job.state == State.QUEUED && !fullRanks.contains(job.rank)) {
                if (slotsInUse(job.rank) + Math.min(job.choices.size(), slots) <= slots && slots > 0) {
                    job.state = State.PREFILLING;
                    mostRunning = Math.max(mostRunning, running());
                } else {
                    fullRanks.add(job.rank);
                }
            }
        }
    }

    private int slotsInUse(int rank) {
        return jobs.stream()
                .filter(job -> job.rank == rank && job.holdsSlot())
                .mapToInt(job -> job.choices.size())
                .sum();
    }

    private void prefill(Job job) {
        if (!job.transferred) {
            job.await(() -> jobs.stream()
                    .filter(other -> other.rank == job.rank && other.state == State.PREFILLING)
                    .findFirst()
                    .equals(Optional.of(job)));
            List<Long> blocks = job.prompts.stream()
                    .flatMap(prompt -> blockHashes(prompt).stream())
                    .toList();
            job.cachedTokens = CACHE_BLOCK_TOKENS
                    * Monitor.get(() ->
                            (int) blocks.stream().filter(cachedBlocks::contains).count());
            int tokens = job.promptTokens() - job.cachedTokens;
            long startNanos = System.nanoTime();
            job.sleep(promptTokenTime.multipliedBy(tokens));
            Monitor.change(() -> {
                cachedBlocks.addAll(blocks);
                prefilledTokens += tokens;
                prefillNanos += System.nanoTime() - startNanos;
                prefills++;
            });
        }
        Monitor.change(() -> job.state = State.DECODING);
    }

    /** The last token is always computed, so it is in no block. */
    private static List<Long> blockHashes(List<Integer> prompt) {
        List<Long> hashes = new ArrayList<>();
        long hash = 0;
        for (int length = 1; length < prompt.size(); length++) {
            hash = Words.hash(hash, prompt.get(length - 1));
            if (length % CACHE_BLOCK_TOKENS == 0) {
                hashes.add(hash);
            }
        }
        return hashes;
    }

    private void decode(Job job, ReplyWriter writer, Fault fault) {
        boolean ignoreEos = job.sampling.path("ignore_eos").asBoolean();
        for (int tokens = 1; ; tokens++) {
            for (int index = 0; index < job.choices.size(); index++) {
                Sequence choice = job.choices.get(index);
                if (choice.finishReason != null) {
                    continue;
                }
                choice.advance();
                if (!ignoreEos && choice.answered >= answerTokens) {
                    choice.finishReason = "stop";
                } else if (tokens >= (job.maxTokens == null ? contextLength - choice.prompt.size() : job.maxTokens)) {
                    choice.finishReason = "length";
                }
                var _ = Monitor.get(() -> generatedTokens++);
                if (job.stream) {
                    writer.token(index);
                }
            }
            if (job.choices.stream().allMatch(choice -> choice.finishReason != null)) {
                return;
            }
            misbehave(job, fault, tokens);
            double slowdown = Math.max(1, (double) running() / fullBatch);
            job.sleep(Duration.ofNanos((long) (outputTokenTime.toNanos() * slowdown)));
        }
    }

    private void misbehave(Job job, Fault fault, int tokens) {
        if (tokens == dieAfterTokens) {
            dieAfterTokens = NEVER;
            kill();
        }
        if (tokens == hangAfterTokens) {
            hangAfterTokens = NEVER;
            hang();
        }
        job.await(() -> !hung);
        if (fault != null && tokens == fault.afterTokens()) {
            throw injected(fault);
        }
    }

    private static Failure injected(Fault fault) {
        return Failure.ofEngine(
                fault.status(),
                fault.status() == 503 ? "The request queue is full." : "The test asked for this error.");
    }

    private JsonNode pooled(Job job) {
        IntStream indices = IntStream.range(0, job.prompts.size());
        if (job.route == Route.RERANK) {
            return ranking(
                    job,
                    indices.boxed()
                            .sorted((a, b) -> Double.compare(feature(job, b, 0), feature(job, a, 0)))
                            .map(i -> json("{index:%s, relevance_score:%s}", i, feature(job, i, 0)))
                            .toList());
        }
        List<ObjectNode> data = indices.mapToObj(i -> json(
                        "{index:%s, object:'embedding', embedding:%s}",
                        i,
                        IntStream.range(0, EMBEDDING_SIZE)
                                .mapToDouble(dimension -> feature(job, i, dimension))
                                .toArray()))
                .toList();
        return json("{object:'list', model:%s, data:%s, usage:%s}", modelOf(job), data, inputUsage(job));
    }

    private static double feature(Job job, int prompt, int dimension) {
        return Math.floorMod(Words.hash(job.prompts.get(prompt).hashCode(), dimension), 1024) / 1024.0;
    }

    private static ObjectNode inputUsage(Job job) {
        return json("{prompt_tokens:%s, total_tokens:%s}", job.promptTokens(), job.promptTokens());
    }

    /** The tokens of the longest prompt, with its output if the request limits that. */
    static int longestSequence(Job job) {
        return job.prompts.stream().mapToInt(List::size).max().orElseThrow()
                + (job.maxTokens == null ? 1 : Math.min(job.maxTokens, Integer.MAX_VALUE / 2));
    }
}
