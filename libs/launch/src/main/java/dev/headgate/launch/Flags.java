package dev.headgate.launch;

import static dev.headgate.launch.Setting.define;
import static dev.headgate.launch.ValueType.atLeast;
import static dev.headgate.launch.ValueType.choice;
import static dev.headgate.launch.ValueType.tokens;

import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Every setting. Names follow SGLang's where it has one. A setting is listed only once a service honours it. */
public final class Flags {
    public static final int MAX_RANKS = 64;

    private static final List<Setting<?>> DECLARED = new ArrayList<>();

    private static final Set<Command> MODEL_USERS =
            Set.of(Command.SERVE, Command.ROUTER, Command.PREFILL, Command.DECODE, Command.PLAN);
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
                    FlagGroup.MODEL,
                    "model-path",
                    ValueType.location("MODEL"),
                    andDoctor(MODEL_USERS),
                    "The model to serve: a Hugging Face id, a local folder, a GGUF file, or owner/repo:Q4_K_M.")
            .alias("model")
            .byDefault("HuggingFaceTB/SmolLM2-135M-Instruct"));

    public static final Setting<Optional<String>> REVISION = add(define(
                    FlagGroup.MODEL,
                    "revision",
                    ValueType.text("REVISION").optional(),
                    andDoctor(MODEL_USERS),
                    "The branch, tag or commit of a hub model. A commit gives every host the same files.")
            .byDefault(Optional.empty(), "main"));

    public static final Setting<Optional<String>> SERVED_MODEL_NAME = add(define(
                    FlagGroup.MODEL,
                    "served-model-name",
                    ValueType.text("NAME").optional().repeating(),
                    ROUTERS,
                    "The name that clients use for the model. Further names are its aliases.")
            .byDefault(Optional.empty(), "the model path, or a GGUF file's bare name"));

    public static final Setting<Map<String, String>> MODEL_ALIAS = add(define(
                    FlagGroup.MODEL,
                    "model-alias",
                    ValueType.pairs("ALIAS=MODEL", name -> name),
                    ROUTERS,
                    "Another name by which clients may ask for a model. Repeat the flag for more.")
            .byDefault(Map.of(), "none"));

    public static final Setting<Map<String, String>> EXTRA_MODEL = add(define(
                    FlagGroup.MODEL,
                    "extra-model",
                    ValueType.pairs("NAME=PATH", ValueType::expandHome),
                    Set.of(Command.ROUTER),
                    "A further model on Headgate's workers, which are listed as NAME=URL. Repeat the flag for more.")
            .byDefault(Map.of(), "none"));

    public static final Setting<Optional<Integer>> CONTEXT_LENGTH = add(define(
                    FlagGroup.MODEL,
                    "context-length",
                    tokens(1).optional().spelling(Optional.empty(), "auto", "-1"),
                    MODEL_USERS,
                    "The maximum number of tokens in a sequence, prompt and output together.")
            .alias("max-model-len")
            .byDefault(Optional.empty(), "the model's"));

    public static final Setting<LoadFormat> LOAD_FORMAT = add(define(
                    FlagGroup.MODEL,
                    "load-format",
                    choice(LoadFormat.values()).spelling(LoadFormat.AUTO, "safetensors", "gguf"),
                    WORKERS,
                    "With dummy, the weights are random and are not downloaded.")
            .byDefault("auto"));

    public static final Setting<ComputeType> DTYPE = add(define(
                    FlagGroup.MODEL,
                    "dtype",
                    choice(ComputeType.values())
                            .spelling(ComputeType.AUTO, "bfloat16", "bf16")
                            .spelling(ComputeType.FLOAT32, "float", "fp32")
                            .advising(
                                    "Headgate does not compute in float16; use bfloat16, which loads float16 weights too",
                                    "float16",
                                    "half",
                                    "fp16"),
                    SIZERS,
                    "The number format of the computation. With float32, activations are never rounded.")
            .byDefault("auto"));

    public static final Setting<Quantization> QUANTIZATION = add(define(
                    FlagGroup.MODEL,
                    "quantization",
                    choice(Quantization.values())
                            .advising(
                                    "the format of a GGUF or of DeepSeek-V4 is read from its files, so leave this out; for other models there is only int8",
                                    "fp8",
                                    "gguf",
                                    "awq",
                                    "awq_marlin",
                                    "gptq",
                                    "gptq_marlin",
                                    "bitsandbytes",
                                    "compressed-tensors",
                                    "mxfp4"),
                    SIZERS,
                    "With int8, a CPU worker quantizes the weights to eight bits as it loads them.")
            .byDefault("none"));

    public static final Setting<Optional<Path>> WEIGHT_CACHE_DIR = add(define(
                    FlagGroup.MODEL,
                    "weight-cache-dir",
                    ValueType.path("DIR").optional(),
                    WORKERS,
                    "The folder where CPU workers keep and share repacked weights.")
            .byDefault(Optional.empty(), "~/.cache/headgate/weights"));

    public static final Setting<Long> WEIGHT_CACHE_SIZE = add(define(
                    FlagGroup.MODEL,
                    "weight-cache-size",
                    ValueType.cacheSize(),
                    WORKERS,
                    "The size limit of --weight-cache-dir. A bare number is GB, and 0 turns the cache off.")
            .byDefault("64GB"));

    public static final Setting<String> HOST =
            add(define(FlagGroup.HTTP, "host", ValueType.text("HOST"), LISTENERS, "The address to listen on.")
                    .byDefault("127.0.0.1"));

    public static final Setting<Integer> PORT =
            add(define(FlagGroup.HTTP, "port", ValueType.port(), LISTENERS, "The port to listen on.")
                    .byDefault(Flags::defaultPort));

    public static final Setting<Optional<Path>> CHAT_TEMPLATE = add(define(
                    FlagGroup.HTTP,
                    "chat-template",
                    ValueType.path("FILE").optional(),
                    ROUTERS,
                    "A Jinja file to use as the chat template.")
            .byDefault(Optional.empty(), "the model's"));

    public static final Setting<DefaultsSource> SAMPLING_DEFAULTS = add(define(
                    FlagGroup.HTTP,
                    "sampling-defaults",
                    choice(DefaultsSource.values()),
                    ROUTERS,
                    "Whether default sampling parameters come from the model's files or are OpenAI's.")
            .byDefault("model"));

    public static final Setting<Boolean> PARSE_CONTROL_TOKENS = add(define(
                    FlagGroup.HTTP,
                    "parse-control-tokens",
                    ValueType.onOff(),
                    ROUTERS,
                    "Encode control tokens that appear in any message as those tokens, instead of as plain text.")
            .byDefault("false"));

    public static final Setting<List<String>> CORS_ORIGINS = add(define(
                    FlagGroup.HTTP,
                    "cors-origins",
                    ValueType.origins(),
                    ROUTERS,
                    "An origin whose web pages may call the API, or * for all. Repeat the flag for more.")
            .byDefault(List.of(), "none"));

    public static final Setting<Long> MAX_BODY_SIZE = add(
            define(FlagGroup.HTTP, "max-body-size", ValueType.size(), ROUTERS, "The maximum size of a request body.")
                    .byDefault("16MiB"));

    public static final Setting<Optional<Integer>> MAX_CONNECTIONS = add(define(
                    FlagGroup.HTTP,
                    "max-connections",
                    atLeast(1).optional(),
                    ROUTERS,
                    "The maximum number of client connections, and of requests under way.")
            .byDefault(Optional.empty(), "16384, or what the limit on open files allows"));

    public static final Setting<Long> RESPONSE_STORE_SIZE = add(define(
                    FlagGroup.HTTP,
                    "response-store-size",
                    ValueType.size(),
                    ROUTERS,
                    "The memory for stored responses of /v1/responses, up to a quarter of the router's heap.")
            .byDefault("128MiB"));

    public static final Setting<Duration> RESPONSE_STORE_TTL = add(define(
                    FlagGroup.HTTP,
                    "response-store-ttl",
                    ValueType.duration(Duration.ZERO),
                    ROUTERS,
                    "How long a response is stored. With 0s, none is.")
            .byDefault("24h"));

    public static final Setting<Duration> SHUTDOWN_GRACE = add(define(
                    FlagGroup.HTTP,
                    "shutdown-grace",
                    ValueType.duration(Duration.ZERO),
                    LISTENERS,
                    "How long requests in progress may take to finish after SIGTERM.")
            .byDefault("30s"));

    public static final Setting<Optional<String>> API_KEY = add(define(
                    FlagGroup.SECURITY,
                    "api-key",
                    ValueType.secret("KEY").optional().repeating(),
                    ROUTERS,
                    "The bearer token that clients must send. Repeat the flag for more.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<String>> ADMIN_KEY = add(define(
                    FlagGroup.SECURITY,
                    "admin-key",
                    ValueType.secret("KEY").optional(),
                    ROUTERS,
                    "The bearer token for the console and the routes that inspect or change the cluster.")
            .alias("admin-api-key")
            .byDefault(Optional.empty(), "any API key, if there are no tenants"));

    public static final Setting<Boolean> PRIVATE_METRICS = add(define(
                    FlagGroup.SECURITY,
                    "private-metrics",
                    ValueType.onOff(),
                    ROUTERS,
                    "Require the admin key for the router's /metrics, which names the tenants.")
            .byDefault("false"));

    public static final Setting<List<TenantConfig>> TENANTS = add(define(
                    FlagGroup.SECURITY,
                    "tenants",
                    ValueType.tenants(),
                    ROUTERS,
                    "Clients with keys, limits and shares of their own.")
            .hidden()
            .byDefault(List.of(), "none"));

    public static final Setting<Optional<String>> CLUSTER_SECRET = add(define(
                    FlagGroup.SECURITY,
                    "cluster-secret",
                    ValueType.secret("SECRET").optional(),
                    LISTENERS,
                    "The shared secret that workers require from the router and from each other.")
            .byDefault(Optional.empty(), "none; serve generates one"));

    public static final Setting<Optional<String>> WORKER_API_KEY = add(define(
                    FlagGroup.SECURITY,
                    "worker-api-key",
                    ValueType.secret("KEY").optional(),
                    Set.of(Command.ROUTER),
                    "The bearer token that the router sends to other engines. Clients never see it.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<Path>> SSL_CERTFILE = add(define(
                    FlagGroup.SECURITY,
                    "ssl-certfile",
                    ValueType.path("FILE").optional(),
                    LISTENERS,
                    "A PEM certificate chain, which makes the port accept only TLS. Under serve it applies to the router.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<Path>> SSL_KEYFILE = add(define(
                    FlagGroup.SECURITY,
                    "ssl-keyfile",
                    ValueType.path("FILE").optional(),
                    LISTENERS,
                    "The certificate's private key, as unencrypted PEM.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<Path>> CLUSTER_CA = add(define(
                    FlagGroup.SECURITY,
                    "cluster-ca",
                    ValueType.path("FILE").optional(),
                    SERVICES,
                    "The PEM certificates to trust when connecting to https workers.")
            .byDefault(Optional.empty(), "Java's, with host names checked"));

    public static final Setting<Optional<Duration>> TTFT_DEADLINE = add(define(
                    FlagGroup.SCHEDULING,
                    "ttft-deadline",
                    ValueType.duration(Duration.ofMillis(1)).optional(),
                    ROUTERS,
                    "The longest acceptable time to first token. A request that would wait longer gets a 429.")
            .byDefault(Optional.empty(), "30s plus the request's own prefill"));

    public static final Setting<AdmissionMode> ADMISSION = add(define(
                    FlagGroup.SCHEDULING,
                    "admission",
                    choice(AdmissionMode.values()),
                    ROUTERS,
                    "Whether to refuse requests that would miss their deadline. With observe, they are only counted.")
            .byDefault("enforce"));

    public static final Setting<Integer> MAX_RUNNING_REQUESTS = add(define(
                    FlagGroup.SCHEDULING,
                    "max-running-requests",
                    atLeast(1),
                    MODEL_USERS,
                    "The maximum number of sequences that one worker runs at once. Unless it is given, a model with a large"
                            + " recurrent state runs as many as memory allows.")
            .alias("max-num-seqs")
            .byDefault("256"));

    public static final Setting<Integer> MAX_QUEUED_REQUESTS = add(define(
                    FlagGroup.SCHEDULING,
                    "max-queued-requests",
                    atLeast(0),
                    LISTENERS,
                    "The maximum number of waiting requests. Any more get a 429.")
            .byDefault("1024"));

    public static final Setting<Optional<Integer>> CHUNKED_PREFILL_SIZE = add(define(
                    FlagGroup.SCHEDULING,
                    "chunked-prefill-size",
                    tokens(1)
                            .optional()
                            .advising(
                                    "prompts are always computed in chunks; give a size of at least 1, or leave this out",
                                    "-1"),
                    SIZERS,
                    "The maximum number of prompt tokens that a worker computes in one step.")
            .alias("max-num-batched-tokens")
            .byDefault(Optional.empty(), "512 on a CPU, 4096 on a GPU"));

    public static final Setting<Optional<Double>> INITIAL_PREFILL_RATE = add(define(
                    FlagGroup.SCHEDULING,
                    "initial-prefill-rate",
                    ValueType.positive("RATE").optional(),
                    WORKERS,
                    "The prefill speed, in tokens/s, to assume until real requests have been measured.")
            .byDefault(Optional.empty(), "from a self-test"));

    public static final Setting<PlacementPolicy> POLICY = add(define(
                    FlagGroup.SCHEDULING,
                    "policy",
                    choice(PlacementPolicy.values()),
                    ROUTERS,
                    "How the router picks a worker. With cache_aware, it picks the lowest predicted time to first token.")
            .byDefault("cache_aware"));

    public static final Setting<Integer> PREFILL_WORKERS = add(define(
                    FlagGroup.WORKERS,
                    "prefill-workers",
                    ValueType.integer(0, MAX_WORKERS_PER_ROLE),
                    Set.of(Command.SERVE),
                    "The number of prefill workers to start. With 0, decode workers compute the prompts.")
            .byDefault("1"));

    public static final Setting<Integer> DECODE_WORKERS = add(define(
                    FlagGroup.WORKERS,
                    "decode-workers",
                    ValueType.integer(1, MAX_WORKERS_PER_ROLE),
                    Set.of(Command.SERVE),
                    "The number of decode workers to start.")
            .byDefault("1"));

    public static final Setting<List<URI>> WORKER_URLS = add(define(
                    FlagGroup.WORKERS,
                    "worker-urls",
                    ValueType.workerUrls(WorkerUrl::parseBase, false),
                    Set.of(Command.ROUTER),
                    "The addresses or DNS names of SGLang, vLLM, llama.cpp, Ollama or other OpenAI-compatible servers.")
            .byDefault(List.of(), "none"));

    public static final Setting<Boolean> PD_DISAGGREGATION = add(define(
                    FlagGroup.WORKERS,
                    "pd-disaggregation",
                    ValueType.onOff(),
                    Set.of(Command.ROUTER),
                    "Take --prefill and --decode for workers of SGLang or vLLM, instead of Headgate's own.")
            .alias("vllm-pd-disaggregation")
            .byDefault("false"));

    public static final Setting<List<URI>> PREFILL = add(define(
                    FlagGroup.WORKERS,
                    "prefill",
                    ValueType.workerUrls(WorkerUrl::parse, true),
                    Set.of(Command.ROUTER),
                    "The address of a prefill worker, or a DNS name for several. SGLang's bootstrap port may follow it. Repeat the flag for more.")
            .byDefault(List.of(), "none"));

    public static final Setting<List<URI>> DECODE = add(define(
                    FlagGroup.WORKERS,
                    "decode",
                    ValueType.workerUrls(WorkerUrl::parse, false),
                    Set.of(Command.ROUTER),
                    "The address of a decode worker, or a DNS name for several. Repeat the flag for more.")
            .byDefault(List.of(), "none"));

    public static final Setting<Integer> LOCAL_PREFILL_TOKENS = add(define(
                    FlagGroup.WORKERS,
                    "local-prefill-tokens",
                    tokens(0),
                    DECODERS,
                    "A decode worker computes a prompt itself if at most this many tokens are uncached. 0 turns this off.")
            .byDefault("32"));

    public static final Setting<TransportKind> KV_TRANSPORT = add(define(
                    FlagGroup.WORKERS,
                    "kv-transport",
                    choice(TransportKind.values()),
                    WORKERS,
                    "How the KV cache moves from prefill to decode. With auto, it uses shm or cuda-ipc if possible, and otherwise http2.")
            .byDefault("auto"));

    public static final Setting<Path> SHM_DIR = add(define(
                    FlagGroup.WORKERS,
                    "shm-dir",
                    ValueType.path("DIR"),
                    andDoctor(WORKERS),
                    "The folder that holds KV pools for the shm transport.")
            .byDefault("/dev/shm"));

    public static final Setting<Duration> WATCHDOG_TIMEOUT = add(define(
                    FlagGroup.WORKERS,
                    "watchdog-timeout",
                    ValueType.duration(Duration.ofMillis(1)),
                    LISTENERS,
                    "A worker exits when its engine has been stuck for this long. A router then takes another engine to hang.")
            .byDefault(command -> command == Command.ROUTER ? "15s" : "300s"));

    public static final Setting<Boolean> EXIT_WITH_PARENT = add(define(
                    FlagGroup.WORKERS,
                    "exit-with-parent",
                    ValueType.onOff(),
                    SERVICES,
                    "Exit when standard input closes.")
            .hidden()
            .byDefault("false"));

    public static final Setting<Optional<SpeculativeAlgorithm>> SPECULATIVE_ALGORITHM = add(define(
                    FlagGroup.SPECULATION,
                    "speculative-algorithm",
                    choice(SpeculativeAlgorithm.values())
                            .advising(
                                    "a model's own draft heads are not run; use ngram, or standalone with a smaller model",
                                    "eagle",
                                    "eagle3",
                                    "nextn",
                                    "mtp")
                            .optional(),
                    DECODERS,
                    "Where drafts come from: ngram repeats the prompt and output, and standalone runs the draft model.")
            .byDefault(Optional.empty(), "ngram on a CPU, none on a GPU, standalone with a draft model"));

    public static final Setting<Optional<String>> SPECULATIVE_DRAFT_MODEL_PATH = add(define(
                    FlagGroup.SPECULATION,
                    "speculative-draft-model-path",
                    ValueType.location("MODEL").optional(),
                    DECODERS,
                    "A smaller model with the same tokenizer, given as --model-path is.")
            .alias("speculative-draft-model")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Integer> SPECULATIVE_NUM_DRAFT_TOKENS = add(define(
                    FlagGroup.SPECULATION,
                    "speculative-num-draft-tokens",
                    ValueType.integer(2, 16),
                    DECODERS,
                    "The most tokens of one sequence in a step, the last known one included. Each step chooses up to this.")
            .byDefault("16"));

    public static final Setting<DeviceKind> DEVICE = add(define(
                    FlagGroup.DEVICES,
                    "device",
                    choice(DeviceKind.values()),
                    andDoctor(SIZERS),
                    "The device to compute on. With auto, it is cuda if that works, and otherwise cpu.")
            .byDefault("auto"));

    public static final Setting<Optional<Long>> DEVICE_MEMORY = add(define(
                    FlagGroup.DEVICES,
                    "device-memory",
                    ValueType.size().optional(),
                    Set.of(Command.PLAN),
                    "The memory of the device to plan for, which is a GPU unless --device is cpu.")
            .byDefault(Optional.empty(), "what this host has available"));

    public static final Setting<Integer> TP_SIZE = add(define(
                    FlagGroup.DEVICES,
                    "tp-size",
                    ValueType.integer(1, MAX_RANKS),
                    SIZERS,
                    "The number of tensor-parallel ranks in each worker. On CUDA, each rank needs its own GPU.")
            .alias("tensor-parallel-size")
            .alias("tp")
            .byDefault("1"));

    public static final Setting<Integer> BASE_GPU_ID = add(define(
                    FlagGroup.DEVICES,
                    "base-gpu-id",
                    atLeast(0),
                    WORKERS,
                    "The first GPU to use. Under serve, workers are assigned GPUs starting from this one.")
            .byDefault("0"));

    public static final Setting<Integer> WORKERS_PER_GPU = add(define(
                    FlagGroup.DEVICES,
                    "workers-per-gpu",
                    atLeast(1),
                    SIZERS,
                    "The number of workers that share a GPU's memory. Under serve it is set for you.")
            .byDefault("1"));

    public static final Setting<Integer> CUDA_GRAPH_MAX_BS = add(define(
                    FlagGroup.DEVICES,
                    "cuda-graph-max-bs",
                    atLeast(0),
                    WORKERS,
                    "The largest decode batch that runs as a CUDA graph. 0 turns graphs off.")
            .byDefault("256"));

    public static final Setting<Integer> THREADS = add(define(
                    FlagGroup.DEVICES,
                    "threads",
                    ValueType.integer(1, MAX_THREADS),
                    WORKERS,
                    "The number of compute threads in each worker, divided among its ranks.")
            .computedBy(_ -> Runtime.getRuntime().availableProcessors(), "all cores"));

    public static final Setting<Optional<Integer>> MAX_TOTAL_TOKENS = add(define(
                    FlagGroup.KV_CACHE,
                    "max-total-tokens",
                    tokens(1).optional(),
                    SIZERS,
                    "The size of each worker's KV pool, in tokens.")
            .byDefault(Optional.empty(), "from available memory"));

    public static final Setting<Optional<Double>> MEM_FRACTION_STATIC = add(define(
                    FlagGroup.KV_CACHE,
                    "mem-fraction-static",
                    ValueType.fraction().optional(),
                    SIZERS,
                    "The share of a GPU's memory, or of the host's available memory, for one worker's weights and KV pool.")
            .byDefault(Optional.empty(), "0.85 on a GPU, a small pool on a CPU"));

    public static final Setting<CacheType> KV_CACHE_DTYPE = add(define(
                    FlagGroup.KV_CACHE,
                    "kv-cache-dtype",
                    choice(CacheType.values())
                            .spelling(CacheType.BFLOAT16, "bf16")
                            .spelling(CacheType.FLOAT32, "fp32")
                            .spelling(CacheType.FP8_E4M3, "fp8"),
                    SIZERS,
                    "The number format of the KV cache. With auto, it is bfloat16.")
            .byDefault("auto"));

    public static final Setting<Optional<IndexKeyType>> INDEX_K_DTYPE = add(define(
                    FlagGroup.KV_CACHE,
                    "index-k-dtype",
                    choice(IndexKeyType.values())
                            .spelling(IndexKeyType.BFLOAT16, "bf16")
                            .spelling(IndexKeyType.FP8_E4M3, "fp8")
                            .optional(),
                    SIZERS,
                    "The number format of DeepSeek-V4's index keys.")
            .byDefault(Optional.empty(), "bfloat16, or float32 in a float32 cache"));

    public static final Setting<Long> HICACHE_SIZE = add(define(
                    FlagGroup.KV_CACHE,
                    "hicache-size",
                    ValueType.cacheSize(),
                    WORKERS,
                    "The host memory for the prefix cache. Under serve, the workers divide it. A bare number is GB.")
            .byDefault(0L, "none"));

    public static final Setting<Optional<Double>> HICACHE_RATIO = add(define(
                    FlagGroup.KV_CACHE,
                    "hicache-ratio",
                    ValueType.positive("RATIO").optional(),
                    WORKERS,
                    "The size of each worker's host cache as a multiple of its KV pool, unless --hicache-size is given.")
            .byDefault(Optional.empty(), "none, or 2 with --hicache-dir"));

    public static final Setting<WritePolicy> HICACHE_WRITE_POLICY = add(define(
                    FlagGroup.KV_CACHE,
                    "hicache-write-policy",
                    choice(WritePolicy.values()),
                    WORKERS,
                    "Whether a page is copied to the host cache as soon as it is full, or when it is evicted.")
            .byDefault("write_through"));

    public static final Setting<Optional<Path>> HICACHE_DIR = add(define(
                    FlagGroup.KV_CACHE,
                    "hicache-dir",
                    ValueType.path("DIR").optional(),
                    WORKERS,
                    "A folder that keeps the prefix cache on disk, across restarts. Workers may share it.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<Long>> HICACHE_DISK_SIZE = add(define(
                    FlagGroup.KV_CACHE,
                    "hicache-disk-size",
                    ValueType.cacheSize().optional(),
                    WORKERS,
                    "The size limit of --hicache-dir, for all its workers together. A bare number is GB.")
            .byDefault(Optional.empty(), "10GB"));

    /** With {@link #HOST_MEMORY}, how {@code serve} has its workers divide the host among them. */
    public static final Setting<Integer> WORKERS_PER_HOST = add(define(
                    FlagGroup.KV_CACHE,
                    "workers-per-host",
                    atLeast(1),
                    WORKER_SERVICES,
                    "How many workers divide --hicache-size.")
            .hidden()
            .byDefault("1"));

    /** What is available to a worker itself depends on how far its neighbours have come with loading. */
    public static final Setting<Optional<Long>> HOST_MEMORY = add(define(
                    FlagGroup.KV_CACHE,
                    "host-memory",
                    ValueType.size().optional(),
                    WORKER_SERVICES,
                    "The memory that was available before any worker started.")
            .hidden()
            .byDefault(Optional.empty(), "what is available now"));

    public static final Setting<LogLevel> LOG_LEVEL = add(define(
                    FlagGroup.MONITORING,
                    "log-level",
                    choice(LogLevel.values()).spelling(LogLevel.WARN, "warning").spelling(LogLevel.ERROR, "critical"),
                    LISTENERS,
                    "The lowest level of message to log.")
            .byDefault("info"));

    public static final Setting<LogFormat> LOG_FORMAT = add(define(
                    FlagGroup.MONITORING,
                    "log-format",
                    choice(LogFormat.values()),
                    LISTENERS,
                    "With json, each log line is a JSON object.")
            .byDefault("text"));

    public static final Setting<Optional<URI>> OTLP_TRACES_ENDPOINT = add(define(
                    FlagGroup.MONITORING,
                    "otlp-traces-endpoint",
                    ValueType.collectorUrl().optional(),
                    LISTENERS,
                    "The OpenTelemetry collector to send traces to, with OTLP over HTTP.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Optional<Path>> STATE_DIR = add(define(
                    FlagGroup.MONITORING,
                    "state-dir",
                    ValueType.path("DIR").optional(),
                    ROUTERS,
                    "A folder where the router saves the history behind headgate explain, so that it survives a restart.")
            .byDefault(Optional.empty(), "none"));

    public static final Setting<Boolean> JSON = add(define(
                    FlagGroup.GENERAL,
                    "json",
                    ValueType.onOff(),
                    Set.of(Command.PLAN),
                    "Print JSON instead of the table.")
            .byDefault("false"));

    private Flags() {}

    /** In the order of {@code --help}. */
    public static List<Setting<?>> all() {
        return List.copyOf(DECLARED);
    }

    static List<Setting<?>> of(Command command) {
        return DECLARED.stream().filter(setting -> setting.takenBy(command)).toList();
    }

    /** Finds a setting by its name or an alias, without dashes in front. Underscores count as dashes. */
    static Optional<Setting<?>> named(String name) {
        return DECLARED.stream()
                .filter(setting -> setting.names().contains(name.replace('_', '-')))
                .findFirst();
    }

    private static <T> Setting<T> add(Setting<T> setting) {
        DECLARED.add(setting);
        return setting;
    }

    private static Set<Command> andDoctor(Set<Command> commands) {
        return Set.copyOf(EnumSet.of(Command.DOCTOR, commands.toArray(Command[]::new)));
    }

    private static String defaultPort(Command command) {
        return switch (command) {
            case SERVE, ROUTER, PLAN, DOCTOR -> "30000";
            case PREFILL -> "30001";
            case DECODE -> "30002";
        };
    }
}
