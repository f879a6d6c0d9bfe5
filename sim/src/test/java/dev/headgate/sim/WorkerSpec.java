package dev.headgate.sim;

import dev.headgate.engine.Limits;
import dev.headgate.engine.pace.Pace;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Span;
import java.time.Duration;
import java.util.List;

/** A simulated worker's size and speed. */
final class WorkerSpec {
    int pageTokens = 8;
    int pages = 64;
    int chunkTokens = 32;
    int runningRequests = 8;
    int queuedRequests = 64;
    int localPrefillTokens;
    int hostPages;
    boolean writeBack;

    /** Above 0 its model has no tail, with which it could not speculate. */
    int draftTokens;

    /** Of the folder that all workers share; 0 for none. */
    long diskBytes;

    Duration loadTime = Duration.ZERO;

    /** Whether its watchdog runs, which slows a long simulation. */
    boolean watched;

    String weights = "weights";
    int protocol = Protocol.VERSION;
    double prefillTokensPerSecond = 1_000;
    double secondsPerStep = 0.01;

    /** The rate that it believes at first, as a multiple of the true one. */
    double initialRateFactor = 1;

    /** The incident's prefill server: 3,350 tokens/s, and a context of 512K. */
    static WorkerSpec incident() {
        var spec = new WorkerSpec();
        spec.pageTokens = 256;
        spec.pages = 2048;
        spec.chunkTokens = 4096;
        spec.runningRequests = 32;
        spec.prefillTokensPerSecond = 3_350;
        return spec;
    }

    /** As the start-up self-test leaves it. Attention is free here, as it nearly is in a sparse model. */
    Pace pace(World world) {
        var pace = new Pace(chunkTokens, 1e9, world::now);
        for (int count : new int[] {1, chunkTokens}) {
            List<Span> step = List.of(new Span(new int[0], 0, count, new int[0], 0, null));
            pace.record(step, world.now() - stepTime(step).toNanos());
        }
        if (initialRateFactor != 1) {
            pace.assumePrefillRate(initialRateFactor * prefillTokensPerSecond);
        }
        return pace;
    }

    PoolShape pool() {
        boolean tail = draftTokens == 0;
        return new PoolShape(HashModel.layout(pageTokens, tail), pages, tail ? 2 * runningRequests : 0);
    }

    Limits limits() {
        return new Limits(HashModel.VOCABULARY, pages * pageTokens, chunkTokens, runningRequests, queuedRequests);
    }

    Duration stepTime(List<Span> spans) {
        return World.seconds(secondsPerStep
                + spans.stream().mapToInt(span -> span.count() - 1).sum() / prefillTokensPerSecond);
    }
}
