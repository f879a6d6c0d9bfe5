package dev.headgate.e2e.engines;

import java.util.List;

/** The smallest deployment of one kind: an engine, or a prefill engine and then a decode engine. */
public record Fleet(Kind kind, List<FakeEngine<?>> engines) implements AutoCloseable {
    public enum Kind {
        SGLANG,
        VLLM,
        SGLANG_PD,
        VLLM_PD
    }

    public static Fleet start(Kind kind) {
        List<FakeEngine<?>> engines = switch (kind) {
            case SGLANG -> List.of(new FakeSglang());
            case VLLM -> List.of(new FakeVllm());
            case SGLANG_PD -> List.of(new FakeSglang().prefill(), new FakeSglang().decode());
            case VLLM_PD -> List.of(new FakeVllm().nixl(), new FakeVllm().nixl());
        };
        engines.forEach(FakeEngine::start);
        return new Fleet(kind, engines);
    }

    /** The engines on a router's command line. */
    public List<String> flags() {
        String first = engines.getFirst().url().toString();
        String last = engines.getLast().url().toString();
        if (engines.size() == 1) {
            return List.of("--worker-urls", first);
        }
        String port =
                engines.getFirst() instanceof FakeSglang prefill ? String.valueOf(prefill.bootstrapPort()) : "none";
        return List.of("--pd-disaggregation", "--prefill", first, port, "--decode", last);
    }

    public List<String> violations() {
        return engines.stream().flatMap(engine -> engine.violations().stream()).toList();
    }

    @Override
    public void close() {
        engines.forEach(FakeEngine::close);
    }
}
