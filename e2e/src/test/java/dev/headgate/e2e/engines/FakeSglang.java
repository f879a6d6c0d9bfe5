package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Failure.require;
import static dev.headgate.e2e.engines.Wire.json;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.e2e.engines.Job.State;
import dev.headgate.e2e.engines.Job.Stop;
import dev.headgate.e2e.harness.Json;
import java.time.Duration;
import java.time.Instant;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** SGLang 1.0, whole or as a prefill or decode half. */
public final class FakeSglang extends FakeEngine<FakeSglang> {
    static final int DEFAULT_BOOTSTRAP_PORT = 8998;

    private static final Duration HEALTH_TIME = Duration.ofSeconds(1);
    private static final Duration HEALTH_TIMEOUT = Duration.ofSeconds(20);
    private static final AtomicInteger BOOTSTRAP_PORTS = new AtomicInteger(9000);
    private static final Set<String> SAMPLING_FIELDS = Set.of("""
            max_new_tokens stop stop_token_ids stop_regex temperature top_p top_k min_p frequency_penalty presence_penalty \
            repetition_penalty min_new_tokens n json_schema regex ebnf structural_tag ignore_eos skip_special_tokens \
            spaces_between_special_tokens no_stop_trim stream_interval logit_bias sampling_seed custom_params beam_width \
            watermark choice use_remaining_context""".split(" "));

    volatile int dpSize = 1;
    volatile Duration roomTimeout = Duration.ofSeconds(10);

    private volatile String mode = "null";
    private volatile int bootstrapPort = DEFAULT_BOOTSTRAP_PORT;
    private final AtomicInteger nextRank = new AtomicInteger();

    /** Ids whose abort found no request. The monitor guards it. */
    private final Set<String> earlyAborts = new HashSet<>();

    /** With a bootstrap port of its own, which is not the default. Nothing listens there. */
    public FakeSglang prefill() {
        return prefill(BOOTSTRAP_PORTS.incrementAndGet());
    }

    public FakeSglang prefill(int port) {
        return set(() -> {
            mode = "prefill";
            bootstrapPort = port;
            Rooms.open(this);
        });
    }

    public FakeSglang decode() {
        return set(() -> mode = "decode");
    }

    /** Each rank has all the {@link #slots}. */
    public FakeSglang dpSize(int ranks) {
        return set(() -> dpSize = ranks);
    }

    /** How long a half waits for the other before that is a violation. The real one waits 300 s. */
    public FakeSglang roomTimeout(Duration time) {
        return set(() -> roomTimeout = time);
    }

    public int bootstrapPort() {
        return bootstrapPort;
    }

    /** How many requests {@code /abort_request} has ended. */
    public int aborts() {
        return stopped(Stop.ABORT_REQUEST);
    }

    @Override
    public void close() {
        super.close();
        Rooms.close(this);
    }

    @Override
    boolean answer(Exchange exchange) {
        switch (exchange.request.method() + " " + exchange.request.path()) {
            case "GET /v1/models" -> exchange.json(200, json("""
                    {object:'list', data:[{id:%s, object:'model', created:0, owned_by:'sglang', root:%s, parent:null,
                                           max_model_len:%s}]}""", model, model, contextLength));
            case "GET /model_info", "GET /get_model_info" -> exchange.json(200, modelInfo());
            case "GET /server_info", "GET /get_server_info" -> exchange.json(200, serverInfo());
            case "GET /api/tags" -> exchange.json(200, json("{models:[{name:%s, model:%s}]}", model, model));
            case "GET /v1/loads" -> exchange.json(200, Monitor.get(this::loads));
            case "GET /ready" -> exchange.text(200, "");
            case "GET /health", "GET /health_generate" -> {
                // It generates a token, and looks for it once a second.
                Monitor.await(() -> !isAlive(), HEALTH_TIME);
                exchange.text(Monitor.await(() -> !hung || !isAlive(), HEALTH_TIMEOUT) ? 200 : 503, "");
            }
            case "POST /abort_request" -> {
                JsonNode body = exchange.body();
                Monitor.change(() -> abort(exchange, body));
                exchange.text(200, "");
            }
            case "GET /flush_cache", "POST /flush_cache" -> {
                boolean idle = isIdle();
                if (idle) {
                    Monitor.change(cachedBlocks::clear);
                }
                exchange.text(idle ? 200 : 400, idle ? "Cache flushed.\n" : "Flush cache failed.\n");
            }
            default -> {
                return false;
            }
        }
        return true;
    }

    private ObjectNode modelInfo() {
        return json("{model_path:%s, tokenizer_path:%s, served_model_name:%s}", model, model, model)
                .put("is_generation", !isEmbeddingModel)
                .put("disaggregation_mode", mode);
    }

    /** Settings that the command line left out are null. */
    private ObjectNode serverInfo() {
        return json("{version:'1.0.1', context_length:null, max_running_requests:null, tp_size:1}")
                .put("model_path", model)
                .put("served_model_name", model)
                .put("is_embedding", isEmbeddingModel)
                .put("dp_size", dpSize)
                .put("disaggregation_mode", mode)
                .put("disaggregation_bootstrap_port", bootstrapPort)
                .put("max_req_input_len", contextLength - 6)
                .putPOJO("internal_states", List.of(json("{effective_max_running_requests_per_dp:%s}", slots)));
    }

    private ObjectNode loads() {
        List<ObjectNode> loads =
                IntStream.range(0, dpSize).mapToObj(this::loadOf).toList();
        return json("{timestamp:%s, version:'1.0.1', loads:%s}", Instant.now().toString(), loads);
    }

    private ObjectNode loadOf(int rank) {
        Load load = load(rank);
        ObjectNode report = json("{dp_rank:%s, max_running_requests:%s}", rank, slots)
                .put("num_running_reqs", load.running())
                .put("num_waiting_reqs", load.waiting())
                .put("num_waiting_uncached_tokens", load.waitingTokens())
                .put("max_total_num_tokens", (long) slots * contextLength)
                .put("token_usage", Math.min(1, load.running() / (slots + 1.0)))
                .put("total_prefill_uncached_tokens", prefilledTokens() / dpSize)
                .put("total_prefill_busy_us", prefillNanos / 1000 / dpSize);
        int inRooms = count(job -> job.rank == rank && job.state == State.ARRIVED);
        return !isHalf()
                ? report
                : report.set("disaggregation", json("""
                {mode:%s, prefill_bootstrap_queue_reqs:%s, prefill_inflight_queue_reqs:0, decode_prealloc_queue_reqs:0,
                 decode_transfer_queue_reqs:%s, decode_retracted_queue_reqs:0}""", mode, isPrefill() ? inRooms : 0, isPrefill() ? 0 : inRooms));
    }

    /** Only a request's exact id gets as far as the scheduler, which then ends every id that starts with it. */
    private void abort(Exchange exchange, JsonNode body) {
        String rid = body.path("rid").asText("");
        if (body.path("abort_all").asBoolean()) {
            jobs.forEach(job -> job.stop(Stop.ABORT_REQUEST));
        } else if (jobs.stream().flatMap(FakeSglang::rids).noneMatch(rid::equals)) {
            earlyAborts.add(rid);
        } else {
            for (Job job : jobs) {
                if (rids(job).anyMatch(other -> other.startsWith(rid))) {
                    if (rids(job).noneMatch(rid::equals)) {
                        note(exchange, "aborting " + rid + " also ended " + job.id);
                    }
                    job.stop(Stop.ABORT_REQUEST);
                }
            }
        }
    }

    private static Stream<String> rids(Job job) {
        JsonNode given = job.body.path("rid");
        if (given.isArray()) {
            return given.valueStream().map(JsonNode::asText);
        }
        return job.isBatch() || job.n > 1
                ? IntStream.range(0, job.choices.size()).mapToObj(index -> job.id + "_" + index)
                : Stream.of(job.id);
    }

    @Override
    boolean needsKey(String path) {
        return Stream.of("/health", "/ready", "/metrics").noneMatch(path::startsWith);
    }

    @Override
    boolean serves(Route route) {
        return true;
    }

    @Override
    boolean answersAtOnce(Route route) {
        return route != Route.COMPLETIONS && route != Route.CHAT;
    }

    @Override
    void validate(Job job) {
        validateModel(job);
        switch (job.route) {
            case COMPLETIONS ->
                require(!job.body.path("max_tokens").isNull(), "max_tokens: Input should be a valid integer");
            case CHAT ->
                require(
                        !job.stream || !job.flag("return_token_ids"),
                        "return_token_ids is not supported with streaming on /v1/chat/completions.");
            case GENERATE ->
                job.sampling.forEachEntry(
                        (field, _) -> require(SAMPLING_FIELDS.contains(field), "unknown field `" + field + "`"));
            default -> {}
        }
        String given = switch (job.route) {
            case RESPONSES -> job.body.path("request_id").asText("resp_" + job.id);
            case MESSAGES, RERANK -> "msg_" + job.id;
            default -> job.body.path("rid").textValue();
        };
        job.id = given == null ? job.id : given;
        if (!job.stream || !answersAtOnce(job.route)) {
            validateForScheduler(job);
        }
    }

    private void validateModel(Job job) {
        String name = modelOf(job);
        if (job.route == Route.GENERATE || name.equals(model)) {
            return;
        }
        if (job.route == Route.RESPONSES) {
            throw Failure.violation(404, "The model '" + name + "' does not exist");
        }
        require(!name.contains(":"), "Got LoRA adapter that has never been loaded: " + name);
        note(job.exchange, "it answered for " + name + ", which it does not serve");
    }

    /** A stream whose 200 comes at once gets these errors as events. */
    private void validateForScheduler(Job job) {
        require(
                job.route.generates() != isEmbeddingModel,
                isEmbeddingModel
                        ? "This is an embedding model."
                        : "This model does not appear to be an embedding model by default.");
        require(
                longestSequence(job) <= contextLength,
                "Requested token count exceeds the model's maximum context length of " + contextLength + " tokens.");
        require(
                !isHalf() || job.n == 1,
                "Parallel sampling (n > 1) is not supported under PD disaggregation; send n separate requests instead.");
        List<String> rids = rids(job).toList();
        require(
                count(other -> other != job && rids(other).anyMatch(rids::contains)) == 0,
                "Duplicate request ID detected: " + job.id);
        String header = job.exchange.request.headers().get("x-data-parallel-rank");
        JsonNode pinned = header == null ? job.body.path("routed_dp_rank") : Json.parse(header);
        if (pinned.isInt()) {
            job.rank = pinned.intValue();
            require(
                    job.rank >= 0 && job.rank < dpSize,
                    "routed_dp_rank=" + job.rank + " out of range [0, " + dpSize + ")");
        } else {
            job.rank = Math.floorMod(isPrefill() ? Rooms.first(job) : nextRank.getAndIncrement(), dpSize);
        }
    }

    @Override
    void beforeQueue(Job job) {
        if (job.stream && answersAtOnce(job.route)) {
            validateForScheduler(job);
        }
        if (Monitor.get(() -> earlyAborts.removeAll(rids(job).toList()))) {
            job.stop(Stop.ABORT_REQUEST);
        }
        if (isPrefill()) {
            job.maxTokens = 1;
            Rooms.enterPrefill(this, job);
        } else if (isHalf()) {
            Rooms.enterDecode(this, job);
            job.transferred = true;
            Monitor.change(() -> transfers += job.prompts.size());
        }
    }

    @Override
    void afterPrefill(Job job) {
        if (isPrefill()) {
            Rooms.transfer(job);
        }
    }

    @Override
    void release(Job job) {
        Rooms.leave(job);
    }

    private boolean isPrefill() {
        return mode.equals("prefill");
    }

    private boolean isHalf() {
        return !mode.equals("null");
    }

    @Override
    ObjectNode error(Route route, Failure failure) {
        ObjectNode flat = json(
                        "{object:'error', message:%s, param:null, code:%s}", failure.getMessage(), failure.status)
                .put("type", failure.status == 400 ? "BadRequest" : String.valueOf(failure.status));
        return switch (route) {
            case MESSAGES -> MessagesWriter.error(failure);
            case RESPONSES -> json("{error:%s}", flat.<ObjectNode>without("object"));
            case GENERATE -> failure.status == 400 ? json("{error:{message:%s}}", failure.getMessage()) : flat;
            default -> flat;
        };
    }

    @Override
    ObjectNode errorEvent(Failure failure) {
        return json("{error:%s}", error(Route.COMPLETIONS, failure));
    }

    /** A bare list, with no usage. */
    @Override
    JsonNode ranking(Job job, List<ObjectNode> results) {
        return Json.MAPPER.valueToTree(results.stream()
                .map(result -> json("{score:%s, index:%s}", result.get("relevance_score"), result.get("index")))
                .toList());
    }
}
