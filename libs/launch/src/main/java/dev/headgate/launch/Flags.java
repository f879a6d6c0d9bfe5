package dev.headgate.launch;

import static dev.headgate.launch.Setting.define;
import static dev.headgate.launch.ValueType.atLeast;
import static dev.headgate.launch.ValueType.choice;

import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Every setting. Names follow SGLang's where it has one. A setting is listed only once a service honours it. */
public final class Flags {
    public static final int MAX_RANKS = 64;

    private static final List<Setting<?>> DECLARED = new ArrayList<>();

    private static final Set<Command> EVERY_COMMAND = Set.of(Command.values());
    private static final Set<Command> LISTENERS =
            Set.of(Command.SERVE, Command.ROUTER, Command.PREFILL, Command.DECODE);
    private static final Set<Command> SIZERS = Set.of(Command.SERVE, Command.PREFILL, Command.DECODE, Command.PLAN);
    private static final Set<Command> SERVICES = Set.of(Command.ROUTER, Command.PREFILL, Command.DECODE);
    private static final Set<Command> ROUTERS = Set.of(Command.SERVE, Command.ROUTER);
    private static final Set<Command> WORKERS = Set.of(Command.SERVE, Command.PREFILL, Command.DECODE);
    private static final Set<Command> WORKER_SERVICES = Set.of(Command.PREFILL, Command.DECODE);
    private static final Set<Command> DECODERS = Set.of(Command.SERVE, Command.DECODE);

    private static final int MAX_WORKERS_PER_ROLE = 64;
    private static final int MAX_THREADS = 4096;

    public static final Setting<String> MODEL_PATH = add(define(
                    "model-path",
                    ValueType.location("MODEL"),
                    EVERY_COMMAND,
                    "A Hugging Face model id, a local folder, a GGUF file, or owner/repo:Q4_K_M.")
            .alias("model")
            .byDefault("HuggingFaceTB/SmolLM2-135M-Instruct"));

    public static final Setting<String> HOST =
            add(define("host", ValueType.text("HOST"), LISTENERS, "The address to listen on.")
                    .byDefault("127.0.0.1"));

    public static final Setting<Integer> PORT =
            add(define("port", ValueType.port(), LISTENERS, "The port to listen on.")
                    .byDefault(Flags::defaultPort));

    public static final Setting<Optional<Integer>> CONTEXT_LENGTH = add(define(
                    "context-length",
                    atLeast(1).optional(),
                    EVERY_COMMAND,
                    "The most tokens in one request, prompt and output together.")
            .byDefault(Optional.empty(), "the model's"));

    public static final Setting<Integer> MAX_RUNNING_REQUESTS = add(
            define("max-running-requests", atLeast(1), EVERY_COMMAND, "The most requests that one worker runs at once.")
                    .byDefault("256"));

    public static final Setting<Integer> MAX_QUEUED_REQUESTS =
            add(define("max-queued-requests", atLeast(0), LISTENERS, "The most requests that wait; more are refused.")
                    .byDefault("1024"));

    public static final Setting<Optional<String>> CLUSTER_SECRET = add(define(
                    "cluster-secret",
                    ValueType.secret("SECRET").optional(),
                    LISTENERS,
                    "What workers demand of the router and of each other.")
            .byDefault(Optional.empty(), "none; serve generates one"));

    public static final Setting<Optional<Path>> SSL_CERTFILE = add(define(
                    "ssl-certfile",
                    ValueType.path("FILE").optional(),
                    LISTENERS,
                    "A PEM certificate chain. With it, the port speaks TLS only; under serve, the public port.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<Path>> SSL_KEYFILE = add(define(
                    "ssl-keyfile",
                    ValueType.path("FILE").optional(),
                    LISTENERS,
                    "The certificate's private key, as unencrypted PEM.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<Path>> CLUSTER_CA = add(define(
                    "cluster-ca",
                    ValueType.path("FILE").optional(),
                    SERVICES,
                    "PEM certificates, one of which must have signed the certificate of each https worker.")
            .byDefault(Optional.empty(), "Java's, with host names checked"));

    public static final Setting<Duration> SHUTDOWN_GRACE = add(define(
                    "shutdown-grace",
                    ValueType.duration(Duration.ZERO),
                    LISTENERS,
                    "How long requests under way may go on after SIGTERM.")
            .byDefault("30s"));

    public static final Setting<LogLevel> LOG_LEVEL =
            add(define("log-level", choice(LogLevel.values()), LISTENERS, "The least severe messages to log.")
                    .byDefault("info"));

    public static final Setting<LogFormat> LOG_FORMAT =
            add(define("log-format", choice(LogFormat.values()), LISTENERS, "With json, each line is one object.")
                    .byDefault("text"));

    public static final Setting<Optional<URI>> OTLP_TRACES_ENDPOINT = add(define(
                    "otlp-traces-endpoint",
                    ValueType.collectorUrl().optional(),
                    LISTENERS,
                    "An OpenTelemetry collector that takes OTLP over HTTP, to send spans to.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Boolean> EXIT_WITH_PARENT =
            add(define("exit-with-parent", ValueType.onOff(), SERVICES, "Exit when standard input closes.")
                    .hidden()
                    .byDefault("false"));

    public static final Setting<Optional<String>> SERVED_MODEL_NAME =
            add(define("served-model-name", ValueType.text("NAME").optional(), ROUTERS, "The model's name in the API.")
                    .byDefault(Optional.empty(), "the model path, or a GGUF file's bare name"));

    public static final Setting<Optional<Path>> CHAT_TEMPLATE = add(define(
                    "chat-template",
                    ValueType.path("FILE").optional(),
                    ROUTERS,
                    "A Jinja file to use as the chat template.")
            .byDefault(Optional.empty(), "the model's"));

    public static final Setting<DefaultsSource> SAMPLING_DEFAULTS = add(define(
                    "sampling-defaults",
                    choice(DefaultsSource.values()),
                    ROUTERS,
                    "Whether sampling defaults come from the model's generation_config.json or GGUF, or are OpenAI's.")
            .byDefault("model"));

    public static final Setting<Boolean> PARSE_CONTROL_TOKENS = add(define(
                    "parse-control-tokens",
                    ValueType.onOff(),
                    ROUTERS,
                    "Encode a control token that is spelled in a message as that token, and not as text.")
            .byDefault("false"));

    public static final Setting<List<String>> CORS_ORIGINS = add(define(
                    "cors-origins",
                    ValueType.origins(),
                    ROUTERS,
                    "An origin whose web pages may call the API, or * for all. Repeat for more.")
            .byDefault(List.of(), "none"));

    public static final Setting<Long> MAX_BODY_SIZE =
            add(define("max-body-size", ValueType.size(), ROUTERS, "The largest request body.")
                    .byDefault("16MiB"));

    public static final Setting<Optional<Duration>> TTFT_DEADLINE = add(define(
                    "ttft-deadline",
                    ValueType.duration(Duration.ofMillis(1)).optional(),
                    ROUTERS,
                    "The longest wait for a first token; a request that would wait longer is refused.")
            .byDefault(Optional.empty(), "30s plus the request's own prefill"));

    public static final Setting<AdmissionMode> ADMISSION = add(define(
                    "admission",
                    choice(AdmissionMode.values()),
                    ROUTERS,
                    "Whether to refuse requests that would miss their deadline; observe only reports them.")
            .byDefault("enforce"));

    public static final Setting<Optional<Path>> STATE_DIR = add(define(
                    "state-dir",
                    ValueType.path("DIR").optional(),
                    ROUTERS,
                    "A folder in which the router's flight recorder outlives a restart.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<PlacementPolicy> POLICY = add(define(
                    "policy",
                    choice(PlacementPolicy.values()),
                    ROUTERS,
                    "How prompts are placed; cache_aware goes by the predicted time to first token.")
            .byDefault("cache_aware"));

    public static final Setting<Optional<String>> API_KEY =
            add(define("api-key", ValueType.secret("KEY").optional(), ROUTERS, "The bearer token that clients need.")
                    .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<String>> ADMIN_KEY = add(define(
                    "admin-key",
                    ValueType.secret("KEY").optional(),
                    ROUTERS,
                    "The bearer token for the console and the routes that inspect or change the cluster.")
            .byDefault(Optional.empty(), "the API key, if it is the only key"));

    public static final Setting<List<TenantConfig>> TENANTS =
            add(define("tenants", ValueType.tenants(), ROUTERS, "Clients with keys, limits and shares of their own.")
                    .hidden()
                    .byDefault(List.of(), "none"));

    public static final Setting<List<URI>> PREFILL = add(define(
                    "prefill",
                    ValueType.workerUrls(),
                    Set.of(Command.ROUTER),
                    "A prefill worker, or a DNS name for several. Repeat for more.")
            .byDefault(List.of(), "none"));

    public static final Setting<List<URI>> DECODE = add(define(
                    "decode",
                    ValueType.workerUrls(),
                    Set.of(Command.ROUTER),
                    "A decode worker, or a DNS name for several. Repeat for more.")
            .byDefault(List.of(), "none"));

    public static final Setting<LoadFormat> LOAD_FORMAT = add(define(
                    "load-format",
                    choice(LoadFormat.values()),
                    WORKERS,
                    "With dummy, weights are random and are not downloaded.")
            .byDefault("auto"));

    public static final Setting<DeviceKind> DEVICE = add(define(
                    "device",
                    choice(DeviceKind.values()),
                    SIZERS,
                    "The device to compute on; auto is cuda where it works, else cpu.")
            .byDefault("auto"));

    public static final Setting<Integer> TP_SIZE = add(define(
                    "tp-size",
                    ValueType.integer(1, MAX_RANKS),
                    SIZERS,
                    "The ranks of each worker, which divide the model; on CUDA, a GPU for each.")
            .alias("tensor-parallel-size")
            .alias("tp")
            .byDefault("1"));

    public static final Setting<Integer> BASE_GPU_ID = add(define(
                    "base-gpu-id",
                    atLeast(0),
                    WORKERS,
                    "The worker's first GPU; serve deals out the GPUs from this one on.")
            .byDefault("0"));

    public static final Setting<Integer> WORKERS_PER_GPU =
            add(define("workers-per-gpu", atLeast(1), SIZERS, "How many workers share the GPU's memory; serve sets it.")
                    .byDefault("1"));

    public static final Setting<Integer> CUDA_GRAPH_MAX_BS = add(define(
                    "cuda-graph-max-bs",
                    atLeast(0),
                    WORKERS,
                    "The largest decode batch that is replayed as a CUDA graph.")
            .byDefault("32"));

    public static final Setting<Integer> THREADS = add(define(
                    "threads",
                    ValueType.integer(1, MAX_THREADS),
                    WORKERS,
                    "Compute threads of each worker, divided among its ranks.")
            .computedBy(_ -> Runtime.getRuntime().availableProcessors(), "all cores"));

    public static final Setting<ComputeType> DTYPE = add(define(
                    "dtype",
                    choice(ComputeType.values()),
                    SIZERS,
                    "The number format of the computation. With float32, activations are never rounded.")
            .byDefault("auto"));

    public static final Setting<CacheType> KV_CACHE_DTYPE = add(define(
                    "kv-cache-dtype",
                    choice(CacheType.values()),
                    SIZERS,
                    "The number format of the KV cache; auto is bfloat16.")
            .byDefault("auto"));

    public static final Setting<Quantization> QUANTIZATION = add(define(
                    "quantization",
                    choice(Quantization.values()),
                    SIZERS,
                    "With int8, a CPU worker rounds its weights to eight bits as they load.")
            .byDefault("none"));

    public static final Setting<Optional<Path>> WEIGHT_CACHE_DIR = add(define(
                    "weight-cache-dir",
                    ValueType.path("DIR").optional(),
                    WORKERS,
                    "Where a CPU worker keeps its packed weights, which all workers of a host then share.")
            .byDefault(Optional.empty(), "~/.cache/headgate/weights"));

    public static final Setting<Long> WEIGHT_CACHE_SIZE = add(define(
                    "weight-cache-size",
                    ValueType.cacheSize(),
                    WORKERS,
                    "The most that --weight-cache-dir holds. A bare number is GB, and 0 turns it off.")
            .byDefault("64GB"));

    public static final Setting<Optional<IndexKeyType>> INDEX_K_DTYPE = add(define(
                    "index-k-dtype",
                    choice(IndexKeyType.values()).optional(),
                    SIZERS,
                    "The number format of DeepSeek-V4's index keys.")
            .byDefault(Optional.empty(), "bfloat16, or float32 in a float32 cache"));

    public static final Setting<TransportKind> KV_TRANSPORT = add(define(
                    "kv-transport",
                    choice(TransportKind.values()),
                    WORKERS,
                    "How KV pages move; auto is shm or cuda-ipc where it works, else http2.")
            .byDefault("auto"));

    public static final Setting<Path> SHM_DIR =
            add(define("shm-dir", ValueType.path("DIR"), WORKERS, "The folder for shared-memory KV pools.")
                    .byDefault("/dev/shm"));

    public static final Setting<Optional<Integer>> MAX_TOTAL_TOKENS = add(
            define("max-total-tokens", atLeast(1).optional(), SIZERS, "The size of each worker's KV pool, in tokens.")
                    .byDefault(Optional.empty(), "from available memory"));

    public static final Setting<Optional<Double>> MEM_FRACTION_STATIC = add(define(
                    "mem-fraction-static",
                    ValueType.fraction().optional(),
                    SIZERS,
                    "The share of available memory for one worker's weights and KV pool.")
            .byDefault(Optional.empty(), "a modest share of a host, 0.85 of a GPU"));

    public static final Setting<Long> HICACHE_SIZE = add(define(
                    "hicache-size",
                    ValueType.cacheSize(),
                    WORKERS,
                    "Host memory for cached prefixes; under serve, the total of all workers. A bare number is GB.")
            .byDefault(0L, "none"));

    public static final Setting<Optional<Double>> HICACHE_RATIO = add(define(
                    "hicache-ratio",
                    ValueType.positive("RATIO").optional(),
                    WORKERS,
                    "Without --hicache-size, each worker's host cache as a multiple of its KV pool.")
            .byDefault(Optional.empty(), "none, or 2 with --hicache-dir"));

    public static final Setting<WritePolicy> HICACHE_WRITE_POLICY = add(define(
                    "hicache-write-policy",
                    choice(WritePolicy.values()),
                    WORKERS,
                    "Whether a page is copied to the host cache as soon as it is full, or when it is evicted.")
            .byDefault("write_through"));

    public static final Setting<Optional<Path>> HICACHE_DIR = add(define(
                    "hicache-dir",
                    ValueType.path("DIR").optional(),
                    WORKERS,
                    "A folder that keeps cached prefixes across restarts. Workers may share it.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<Long>> HICACHE_DISK_SIZE = add(define(
                    "hicache-disk-size",
                    ValueType.cacheSize().optional(),
                    WORKERS,
                    "The most that --hicache-dir holds, for all its workers together. A bare number is GB.")
            .byDefault(Optional.empty(), "10GB"));

    /** With {@link #HOST_MEMORY}, how {@code serve} has its workers divide the host among them. */
    public static final Setting<Integer> WORKERS_PER_HOST =
            add(define("workers-per-host", atLeast(1), WORKER_SERVICES, "How many workers divide --hicache-size.")
                    .hidden()
                    .byDefault("1"));

    /** What is available to a worker itself depends on how far its neighbours have come with loading. */
    public static final Setting<Optional<Long>> HOST_MEMORY = add(define(
                    "host-memory",
                    ValueType.size().optional(),
                    WORKER_SERVICES,
                    "The memory that was available before any worker started.")
            .hidden()
            .byDefault(Optional.empty(), "what is available now"));

    public static final Setting<Optional<Integer>> CHUNKED_PREFILL_SIZE = add(define(
                    "chunked-prefill-size",
                    atLeast(1).optional(),
                    SIZERS,
                    "The most prompt tokens computed in one step.")
            .byDefault(Optional.empty(), "512 on a CPU, 4096 on a GPU"));

    public static final Setting<Optional<Double>> INITIAL_PREFILL_RATE = add(define(
                    "initial-prefill-rate",
                    ValueType.positive("RATE").optional(),
                    WORKERS,
                    "The prefill speed, in tokens/s, to assume until requests have shown the real one.")
            .byDefault(Optional.empty(), "from a self-test"));

    public static final Setting<Duration> WATCHDOG_TIMEOUT = add(define(
                    "watchdog-timeout",
                    ValueType.duration(Duration.ofMillis(1)),
                    WORKERS,
                    "A worker whose engine has been stuck this long exits.")
            .byDefault("300s"));

    public static final Setting<Integer> LOCAL_PREFILL_TOKENS = add(define(
                    "local-prefill-tokens",
                    atLeast(0),
                    DECODERS,
                    "Decode computes a prompt itself when at most this many of its tokens are uncached; 0 always hands over.")
            .byDefault("32"));

    public static final Setting<Integer> PREFILL_WORKERS = add(define(
                    "prefill-workers",
                    ValueType.integer(0, MAX_WORKERS_PER_ROLE),
                    Set.of(Command.SERVE),
                    "Prefill processes to start. With 0, decode workers compute the prompts.")
            .byDefault("1"));

    public static final Setting<Integer> DECODE_WORKERS = add(define(
                    "decode-workers",
                    ValueType.integer(1, MAX_WORKERS_PER_ROLE),
                    Set.of(Command.SERVE),
                    "Decode processes to start.")
            .byDefault("1"));

    public static final Setting<Optional<Long>> DEVICE_MEMORY = add(define(
                    "device-memory",
                    ValueType.size().optional(),
                    Set.of(Command.PLAN),
                    "The memory of the device to plan for, which is a GPU unless --device is cpu.")
            .byDefault(Optional.empty(), "what this host has available"));

    public static final Setting<Boolean> JSON =
            add(define("json", ValueType.onOff(), Set.of(Command.PLAN), "Print JSON in place of the table.")
                    .byDefault("false"));

    private Flags() {}

    /** In the order of {@code --help}. */
    public static List<Setting<?>> all() {
        return List.copyOf(DECLARED);
    }

    static List<Setting<?>> of(Command command) {
        return DECLARED.stream().filter(setting -> setting.takenBy(command)).toList();
    }

    /** Finds a setting by its name or an alias, without dashes in front. */
    static Optional<Setting<?>> named(String name) {
        return DECLARED.stream()
                .filter(setting -> setting.names().contains(name))
                .findFirst();
    }

    private static <T> Setting<T> add(Setting<T> setting) {
        DECLARED.add(setting);
        return setting;
    }

    private static String defaultPort(Command command) {
        return switch (command) {
            case SERVE, ROUTER, PLAN -> "30000";
            case PREFILL -> "30001";
            case DECODE -> "30002";
        };
    }
}
