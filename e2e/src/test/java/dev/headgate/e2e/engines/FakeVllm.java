package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Failure.require;
import static dev.headgate.e2e.engines.Wire.json;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.e2e.harness.Json;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** vLLM 0.36, with one LoRA adapter. */
public final class FakeVllm extends FakeEngine<FakeVllm> {
    public static final String LORA = "fake-lora";

    private static final String PARAMS = "kv_transfer_params";

    /** The blocks that prefill engines hold, by request id. The monitor guards it. */
    private static final Map<String, Lease> LEASES = new HashMap<>();

    private record Lease(FakeVllm holder, JsonNode params, List<Integer> prompt, long expiryNanos) {
        boolean isLive() {
            return expiryNanos - System.nanoTime() > 0;
        }
    }

    private final String engineId = Wire.newId();
    private volatile boolean hasNixl;
    private volatile Duration leaseTime = Duration.ofSeconds(30);

    /** Makes it a prefill or a decode engine. As with the real one, only {@code kv_transfer_params} says which. */
    public FakeVllm nixl() {
        return set(() -> hasNixl = true);
    }

    public FakeVllm leaseTime(Duration time) {
        return set(() -> leaseTime = time);
    }

    /** How many prompts it holds that no decode engine has read. */
    public int leases() {
        return Monitor.get(() -> (int) LEASES.values().stream()
                .filter(lease -> lease.holder() == this && lease.isLive())
                .count());
    }

    @Override
    public void close() {
        super.close();
        Monitor.change(() -> LEASES.values().removeIf(lease -> lease.holder() == this));
    }

    @Override
    boolean answer(Exchange exchange) {
        switch (exchange.request.method() + " " + exchange.request.path()) {
            case "GET /v1/models" ->
                exchange.json(
                        200,
                        json(
                                "{object:'list', data:[%s, %s]}",
                                card(model, null, contextLength), card(LORA, model, null)));
            case "GET /health" -> exchange.text(200, "");
            case "GET /version" -> exchange.json(200, json("{version:'0.36.0'}"));
            case "GET /metrics" -> exchange.text(200, Monitor.get(this::metrics));
            default -> {
                return false;
            }
        }
        return true;
    }

    private static ObjectNode card(String id, String parent, Integer context) {
        return json("{id:%s, object:'model', created:0, owned_by:'vllm', root:%s, permission:[]}", id, id)
                .put("parent", parent)
                .put("max_model_len", context);
    }

    private String metrics() {
        Load load = load(0);
        return family("num_requests_running", "gauge", load.running())
                + family("num_requests_waiting", "gauge", load.waiting())
                + "# TYPE vllm:num_requests_waiting_by_reason gauge\n"
                + sample("num_requests_waiting_by_reason", ",reason=\"capacity\"", load.waiting())
                + family("kv_cache_usage_perc", "gauge", Math.min(1, load.running() / (slots + 1.0)))
                + family("prompt_tokens_total", "counter", (double) prefilledTokens())
                + family("generation_tokens_total", "counter", (double) generatedTokens)
                + histogram("request_prefill_time_seconds", prefillNanos / 1e9)
                + histogram("request_prefill_kv_computed_tokens", (double) prefilledTokens());
    }

    private String family(String name, String type, double value) {
        return "# TYPE vllm:" + name + " " + type + "\n" + sample(name, "", value);
    }

    private String histogram(String name, double sum) {
        return "# TYPE vllm:" + name + " histogram\n"
                + sample(name + "_bucket", ",le=\"+Inf\"", prefills)
                + sample(name + "_count", "", prefills)
                + sample(name + "_sum", "", sum);
    }

    private String sample(String name, String labels, double value) {
        return "vllm:%s{engine=\"0\",model_name=\"%s\"%s} %s\n".formatted(name, model, labels, value);
    }

    @Override
    boolean needsKey(String path) {
        return path.startsWith("/v1");
    }

    @Override
    boolean serves(Route route) {
        return route != Route.GENERATE && route.generates() != isEmbeddingModel;
    }

    @Override
    boolean finishesChatApart() {
        return false;
    }

    @Override
    void validate(Job job) {
        if (!List.of(model, LORA).contains(modelOf(job))) {
            throw Failure.violation(404, "The model `" + modelOf(job) + "` does not exist.");
        }
        require(job.route != Route.MESSAGES || job.body.hasNonNull("model"), "model: Field required");
        if (job.route == Route.COMPLETIONS || job.route == Route.CHAT) {
            require(
                    job.stream || job.body.path("stream_options").isEmpty(),
                    "Stream options can only be defined when `stream=True`.");
        }
        // The second is true unless the request says otherwise.
        require(
                !job.flag("continue_final_message")
                        || !job.body.path("add_generation_prompt").asBoolean(true),
                "Cannot set both `continue_final_message` and `add_generation_prompt` to True.");
        int minTokens = job.body.path("min_tokens").asInt();
        require(
                job.maxTokens == null || minTokens <= job.maxTokens,
                "min_tokens must be less than or equal to max_tokens=" + job.maxTokens + ", got " + minTokens + ".");
        require(
                longestSequence(job) <= contextLength,
                "This model's maximum context length is " + contextLength + " tokens. However, you requested "
                        + longestSequence(job) + ". Please reduce the length of the input prompt.");
        String prefix = switch (job.route) {
            case COMPLETIONS -> "cmpl-";
            case RESPONSES -> "resp_";
            case EMBEDDINGS -> "embd-";
            case RERANK -> "rerank-";
            default -> "chatcmpl-";
        };
        job.id = prefix + job.exchange.request.headers().getOrDefault("x-request-id", job.id);
    }

    @Override
    ObjectNode error(Route route, Failure failure) {
        String type = switch (failure.status) {
            case 400 -> "BadRequestError";
            case 404 -> "NotFoundError";
            default -> "InternalServerError";
        };
        return route == Route.MESSAGES
                ? MessagesWriter.error(failure)
                : json(
                        "{error:{message:%s, type:%s, param:null, code:%s}}",
                        failure.getMessage(), type, failure.status);
    }

    /** Reads the blocks on arrival, since the real one renews their lease while the request queues. */
    @Override
    void beforeQueue(Job job) {
        JsonNode params = job.body.path(PARAMS);
        if (!hasNixl || !params.path("do_remote_prefill").asBoolean()) {
            return;
        }
        Lease lease =
                Monitor.get(() -> LEASES.remove(params.path("remote_request_id").asText()));
        if (lease == null || job.choices.size() > 1) {
            throw Failure.violation(500, "Failed to load KV blocks: they are unknown, or have had their one reader");
        } else if (!lease.holder().isAlive()) {
            throw Failure.ofEngine(500, "Failed to load KV blocks: their engine is gone");
        } else if (!lease.isLive()) {
            throw Failure.violation(500, "Failed to load KV blocks: their lease has expired");
        } else if (!lease.params().equals(params) || !lease.prompt().equals(job.prompts.getFirst())) {
            throw Failure.violation(500, "Failed to load KV blocks: " + PARAMS + " or the prompt is not prefill's");
        }
        job.transferred = true;
        job.cachedTokens = job.promptTokens();
        Monitor.change(() -> transfers++);
    }

    @Override
    JsonNode whole(Job job, ReplyWriter writer) {
        boolean holds =
                hasNixl && job.body.at("/" + PARAMS + "/do_remote_decode").asBoolean();
        return ((ObjectNode) writer.whole()).set(PARAMS, holds ? hold(job) : null);
    }

    /** As with the real one, only the first prompt of a list is described. */
    private JsonNode hold(Job job) {
        String requestId = job.id + "-" + Wire.newId();
        long expiryNanos = System.nanoTime() + leaseTime.toNanos();
        ObjectNode params =
                json("""
                {do_remote_prefill:true, do_remote_decode:false, remote_block_ids:[[1, 2]], remote_engine_id:%s,
                 remote_request_id:%s, remote_host:'127.0.0.1', remote_port:5600, tp_size:1, remote_num_tokens:%s,
                 remote_blocks_expiry_time:%s}""", engineId, requestId, job.prompts.getFirst().size(), expiryNanos / 1e9);
        var lease = new Lease(this, Json.parse(params.toString()), job.prompts.getFirst(), expiryNanos);
        Monitor.change(() -> LEASES.put(requestId, lease));
        return params;
    }
}
