package dev.headgate.launch;

import java.util.List;
import java.util.Optional;

/** Flags of SGLang and its router that Headgate does not take, and what stands in for each. */
final class ForeignFlags {
    /** The advice, then the flags that get it. */
    private static final String TABLE = """
            metrics are always on | enable-metrics collect-tokens-histogram
            every service has /metrics on its own port | prometheus-port prometheus-host
            replies always report cached_tokens | enable-cache-report
            no code of a model is ever run | trust-remote-code
            the tokenizer is that of --model-path | tokenizer-path tokenizer-mode tokenizer
            the parser is chosen from the chat template | tool-call-parser reasoning-parser enable-auto-tool-choice
            structured output is always on | grammar-backend
            use --context-length | max-model-len
            a prompt that is too long is always refused | allow-auto-truncate
            use --mem-fraction-static | gpu-memory-utilization
            use --max-running-requests | max-num-seqs
            use --prefill-workers and --decode-workers | dp-size dp data-parallel-size
            a worker is one process, of --tp-size ranks | pp-size pipeline-parallel-size nnodes node-rank dist-init-addr
            --tp-size divides the experts too | ep-size expert-parallel-size enable-dp-attention
            use --chunked-prefill-size | max-prefill-tokens max-num-batched-tokens
            use --cuda-graph-max-bs, which may be 0 | disable-cuda-graph cuda-graph-max-bs-decode enforce-eager
            the model decides the page size | page-size
            the kernels are Headgate's own | attention-backend sampling-backend enable-torch-compile
            the queue is fair among tenants, which the config file gives weights and priorities | schedule-policy enable-priority-scheduling schedule-conservativeness
            the prefix cache is always on, and evicts the least recently used; cache_salt keeps a request out of it | disable-radix-cache radix-eviction-policy disaggregation-decode-enable-radix-cache enable-prefix-caching
            every token is an event | stream-interval
            give a seed in the request | random-seed
            start ./headgate prefill, decode and router, or serve for all three | disaggregation-mode
            use --kv-transport | disaggregation-transfer-backend
            use --kv-transport ucx, and the variable UCX_NET_DEVICES | disaggregation-ib-device
            a worker needs only its own port | disaggregation-bootstrap-port
            decode preempts when its pages run out, and reserves none | num-reserved-decode-tokens
            --hicache-size or --hicache-ratio turns the host tier on | enable-hierarchical-cache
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
            """;

    private ForeignFlags() {}

    /** @param name without dashes in front */
    static Optional<String> advice(String name) {
        String plain = name.replace('_', '-');
        return TABLE.lines()
                .map(line -> line.split(" \\| ", 2))
                .filter(row -> List.of(row[1].split(" ")).contains(plain))
                .map(row -> row[0])
                .findFirst();
    }
}
