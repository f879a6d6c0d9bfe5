package dev.headgate.launch;

import java.util.Optional;

/** Flags of SGLang, vLLM and their routers that Headgate does not take, and what stands in for each. */
final class ForeignFlags {
    /** The advice, then the flags that get it, in which a star stands for any text. The first row that fits counts. */
    private static final String TABLE = """
            metrics are always on | enable-metrics collect-tokens-histogram
            every service has /metrics on its own port | prometheus-port prometheus-host
            replies always report cached_tokens | enable-cache-report enable-prompt-tokens-details
            no code of a model is ever run | trust-remote-code
            the tokenizer is that of --model-path | tokenizer-path tokenizer-mode tokenizer skip-tokenizer-init
            the parser is chosen from the chat template | tool-call-parser reasoning-parser enable-auto-tool-choice enable-reasoning tool-parser-plugin
            structured output is always on | grammar-backend guided-decoding-* structured-outputs-config
            a prompt that is too long is always refused | allow-auto-truncate
            use --mem-fraction-static | gpu-memory-utilization
            use --prefill-workers and --decode-workers | dp-size dp data-parallel-*
            a worker is one process, of --tp-size ranks | pp-size pp distributed-executor-backend pipeline-parallel-size nnodes node-rank dist-init-addr
            --tp-size divides the experts too | ep-size expert-parallel-size ep enable-expert-parallel enable-dp-attention
            use --chunked-prefill-size | max-prefill-tokens *enable-chunked-prefill enable-mixed-chunk
            use --cuda-graph-max-bs, which may be 0 | disable-cuda-graph cuda-graph-max-bs-decode enforce-eager *cudagraph-capture-size* max-seq-len-to-capture
            the model decides the page size | page-size block-size
            the kernels are Headgate's own | *attention-backend sampling-backend moe-*-backend enable-torch-compile compilation-config model-impl disable-custom-all-reduce
            the queue is fair among tenants, which the config file gives weights and priorities | schedule-policy scheduling-policy enable-priority-scheduling schedule-conservativeness
            the prefix cache is always on, and evicts the least recently used; cache_salt keeps a request out of it | disable-radix-cache radix-eviction-policy disaggregation-decode-enable-radix-cache *enable-prefix-caching
            every token is an event | stream-interval
            give a seed in the request | random-seed seed
            start ./headgate prefill, decode and router, or serve for all three | disaggregation-mode kv-transfer-config
            use --kv-transport | disaggregation-transfer-backend
            use --kv-transport ucx, and the variable UCX_NET_DEVICES | disaggregation-ib-device
            a worker needs only its own port | disaggregation-bootstrap-port
            decode preempts when its pages run out, and reserves none | num-reserved-decode-tokens
            --hicache-size or --hicache-ratio turns the host tier on | enable-hierarchical-cache swap-space kv-offloading-* enable-lmcache
            use --hicache-dir | hicache-storage-backend hicache-storage-prefetch-policy
            the host tier has one layout | hicache-io-backend hicache-mem-layout
            use --worker-urls, --prefill or --decode, which take DNS names too | service-discovery
            use --policy, which goes by the predicted time to first token | prefill-policy decode-policy cache-threshold balance-abs-threshold balance-rel-threshold
            give tenants limits in the config file | max-concurrent-requests rate-limit-tokens-per-second
            use --ttft-deadline, and --max-queued-requests as a backstop | queue-size queue-timeout-secs request-timeout-secs
            use --shutdown-grace | shutdown-grace-period-secs
            failover and its breakers need no setting | retry-max-retries disable-retries cb-failure-threshold cb-timeout-duration-secs disable-circuit-breaker health-check-interval-secs health-check-timeout-secs
            use --cors-origins | cors-allowed-origins allowed-origins
            use --ssl-certfile and --ssl-keyfile | tls-cert-path tls-key-path
            adapters are not served; merge one into its base model, and serve the result | *lora*
            use --speculative-algorithm, --speculative-draft-model-path and --speculative-num-draft-tokens | *speculative-* ngram-prompt-lookup-*
            only text generation is served, and no embeddings or scores | is-embedding task runner convert *pooler-config
            only text is served, and no images or audio | *multimodal limit-mm-* mm-* allowed-local-media-path language-model-only
            edit config.json in a local copy of the model, and give that folder | json-model-override-args hf-overrides rope-scaling rope-theta
            use --sampling-defaults, or edit generation_config.json in a local copy of the model | generation-config override-generation-config preferred-sampling-params
            give chat_template_kwargs in the request | default-chat-template-kwargs
            use --chat-template with a Jinja file | chat-template-content-format hf-chat-template-name completion-template
            use --revision, which covers all of a model's files | tokenizer-revision code-revision
            set the variable HF_HUB_CACHE | download-dir
            set the variable HF_TOKEN | hf-token
            weights stay on the device; use a higher --tp-size, or --device cpu | cpu-offload-gb
            use --max-total-tokens | kv-cache-memory-bytes num-gpu-blocks-override
            use --log-level | uvicorn-log-level log-level-http *log-requests* disable-log-stats disable-uvicorn-access-log
            --otlp-traces-endpoint turns traces on | enable-trace
            there is nothing to tune, so leave it out | skip-server-warmup api-server-count tokenizer-worker-num *async-scheduling disable-overlap-schedule
            """;

    private ForeignFlags() {}

    /** @param name without dashes in front */
    static Optional<String> advice(String name) {
        String plain = name.replace('_', '-').split("\\.", 2)[0]; // vLLM names a field of a JSON flag after a dot.
        return TABLE.lines()
                .map(line -> line.split(" \\| ", 2))
                .filter(row -> plain.matches(row[1].replace("*", ".*").replace(' ', '|')))
                .map(row -> row[0])
                .findFirst();
    }
}
