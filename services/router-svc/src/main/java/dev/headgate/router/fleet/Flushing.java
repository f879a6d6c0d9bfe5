package dev.headgate.router.fleet;

import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.Flush;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Network;
import dev.headgate.protocol.net.Route;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;

/** One flush of several workers' caches. */
final class Flushing {
    /** Deleting millions of files takes this long. */
    private static final Duration PATIENCE = Duration.ofMinutes(5);

    private final Map<URI, Optional<String>> problems = new TreeMap<>();
    private final CompletableFuture<Map<URI, Optional<String>>> result = new CompletableFuture<>();
    private final int workers;

    private Flushing(int workers) {
        this.workers = workers;
    }

    static CompletableFuture<Map<URI, Optional<String>>> start(
            Loop loop, Network network, List<URI> workers, Tier deepest) {
        var flushing = new Flushing(workers.size());
        workers.forEach(worker -> flushing.new Question(loop, network, worker).channel.send(new Flush(deepest)));
        flushing.completeIfAnswered();
        return flushing.result;
    }

    private void completeIfAnswered() {
        if (problems.size() == workers) {
            result.complete(problems);
        }
    }

    private final class Question implements Channel.Listener<Flush.Answer> {
        private final URI worker;
        private final Channel<Flush.Answer, Flush> channel;
        private final Cancellable timer;

        Question(Loop loop, Network network, URI worker) {
            this.worker = worker;
            this.channel = Channel.connect(loop, network, worker, Route.FLUSH, this);
            this.timer = loop.schedule(PATIENCE, () -> onLost("not done within " + PATIENCE.toMinutes() + " minutes"));
        }

        @Override
        public void onMessage(Flush.Answer answer) {
            end(Optional.ofNullable(answer.problem()));
        }

        @Override
        public void onLost(String reason) {
            end(Optional.of(reason));
        }

        private void end(Optional<String> problem) {
            channel.close();
            timer.cancel();
            problems.put(worker, problem);
            completeIfAnswered();
        }
    }
}
