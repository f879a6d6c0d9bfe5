package dev.headgate.cli.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Runs workloads on servers in turns: a round to warm up, then the rounds that count. */
record Throughput(List<Workload> workloads, int rounds, Prompts prompts, Consumer<String> progress) {
    /** One server's measurements, in the order of the workloads. */
    record Result(Server server, List<Measurement> measurements) {}

    List<Result> run(List<Server> servers) throws InterruptedException {
        List<Result> results = servers.stream()
                .map(server -> new Result(
                        server,
                        workloads.stream()
                                .map(workload -> new Measurement(workload, new ArrayList<>()))
                                .toList()))
                .toList();
        int mostStreams = workloads.stream().mapToInt(Workload::streams).max().orElseThrow();
        ExecutorService clients = Executors.newFixedThreadPool(
                mostStreams, Thread.ofPlatform().daemon().name("bench-", 0).factory());
        try {
            for (int round = 0; round <= rounds; round++) {
                progress.accept(round == 0 ? "warming up" : "round " + round + " of " + rounds);
                for (int index = 0; index < workloads.size(); index++) {
                    // The servers swap places each round, so that a machine whose speed drifts favours neither.
                    for (Result result : round % 2 == 0 ? results : results.reversed()) {
                        Round measured = runOnce(result.server(), workloads.get(index), clients);
                        if (round > 0) {
                            result.measurements().get(index).rounds().add(measured);
                        }
                    }
                }
            }
        } finally {
            clients.shutdownNow();
        }
        return results;
    }

    private Round runOnce(Server server, Workload workload, ExecutorService clients) throws InterruptedException {
        List<Future<Endpoint.Exchange>> answers = new ArrayList<>();
        var begun = new CountDownLatch(workload.streams());
        for (int[] prompt : Stream.generate(() -> prompts.next(workload.promptTokens()))
                .limit(workload.streams())
                .toList()) {
            answers.add(clients.submit(() -> stream(server, prompt, workload.outputTokens(), begun)));
        }
        List<Completion> interruptions = new ArrayList<>();
        for (int length : workload.interruptions()) {
            begun.await();
            interruptions.add(server.digest(server.generate(prompts.next(length), 1), length, 1));
        }
        // Reading one answer while others still arrive would take a core from the server.
        List<Endpoint.Exchange> exchanges = new ArrayList<>();
        for (Future<Endpoint.Exchange> answer : answers) {
            exchanges.add(outcome(answer));
        }
        List<Completion> completions = new ArrayList<>();
        for (Endpoint.Exchange exchange : exchanges) {
            Completion completion = server.digest(exchange, workload.promptTokens(), workload.outputTokens());
            if (completion.cachedTokens() > Prompts.MAX_CACHED_TOKENS) {
                throw server.failure("took " + completion.cachedTokens()
                        + " tokens of a new prompt from its cache, so its figures would be too high");
            }
            completions.add(completion);
        }
        return new Round(completions, interruptions);
    }

    /** Counts down once: at the first event, or at the end if there is none. */
    private static Endpoint.Exchange stream(Server server, int[] prompt, int outputTokens, CountDownLatch begun) {
        var first = new CompletableFuture<Boolean>();
        var _ = first.thenRun(begun::countDown);
        try {
            return server.generate(prompt, outputTokens, () -> first.complete(true));
        } finally {
            first.complete(false);
        }
    }

    private static Endpoint.Exchange outcome(Future<Endpoint.Exchange> answer) throws InterruptedException {
        try {
            return answer.get();
        } catch (ExecutionException e) {
            throw e.getCause() instanceof BenchException failure ? failure : new IllegalStateException(e);
        }
    }
}
