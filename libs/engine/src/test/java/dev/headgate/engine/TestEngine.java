package dev.headgate.engine;

import dev.headgate.engine.cache.Tiers;
import dev.headgate.engine.draft.DraftModel;
import dev.headgate.engine.draft.Speculation;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.engine.pace.Pace;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Token;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.InProcessCollectives;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.RankGroup;
import dev.headgate.runtime.cpu.CpuDevice;
import dev.headgate.runtime.cpu.CpuMemory;
import dev.headgate.runtime.cpu.product.KernelSet;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongSupplier;
import java.util.function.UnaryOperator;

/** An engine on a fixture model, stepped by the test. */
final class TestEngine implements AutoCloseable {
    static final Path FIXTURES = Path.of(System.getProperty("headgate.root"), "fixtures");

    /** What the engine said about one job. */
    static final class Run {
        final List<Token> tokens = new ArrayList<>();
        final List<JobEvent> events = new ArrayList<>();
        Engine.Ticket ticket;

        int cachedTokens() {
            return ((JobEvent.Prefilled) events.getFirst()).progress().cachedTokens();
        }

        /** Ids and the bits of every logprob. */
        List<String> bits() {
            return tokens.stream()
                    .map(token -> token.id() + " " + token.logprobs().chosen()
                            + Arrays.toString(token.logprobs().topIds())
                            + Arrays.toString(token.logprobs().topValues()))
                    .toList();
        }
    }

    private interface Engines {
        Engine create(Tiers tiers, Grammars grammars, Speculation speculation, LongSupplier clock);
    }

    Engine engine;
    private final Engines engines;
    private final DraftModel asDraft;
    private final MemorySegment firstRank;
    private final List<CpuDevice> devices;
    private final RankGroup group;

    TestEngine(String fixture, ElementType cacheType, int threads, int chunkTokens, int pages) {
        this(fixture, cacheType, cacheType, threads, chunkTokens, pages);
    }

    TestEngine(String fixture, ElementType cacheType, ElementType keyType, int threads, int chunkTokens, int pages) {
        this(fixture, cacheType, keyType, 1, threads, chunkTokens, pages, false, weights -> weights);
    }

    static TestEngine ofRanks(int ranks, String fixture, int threads, int chunkTokens) {
        return new TestEngine(
                fixture,
                ElementType.FLOAT32,
                ElementType.FLOAT32,
                ranks,
                threads,
                chunkTokens,
                64,
                false,
                weights -> weights);
    }

    static TestEngine ofInt8(int ranks, String fixture) {
        return new TestEngine(
                fixture, ElementType.FLOAT32, ElementType.FLOAT32, ranks, 1, 128, 64, true, Weights::quantized);
    }

    /** As a worker computes without {@code --dtype float32}. */
    static TestEngine rounding(String fixture, int threads, int chunkTokens) {
        return new TestEngine(
                fixture,
                ElementType.FLOAT32,
                ElementType.FLOAT32,
                1,
                threads,
                chunkTokens,
                64,
                true,
                weights -> weights);
    }

    private TestEngine(
            String fixture,
            ElementType cacheType,
            ElementType keyType,
            int ranks,
            int threads,
            int chunkTokens,
            int pages,
            boolean rounding,
            UnaryOperator<Weights> narrowing) {
        ModelFolder folder = ModelFolder.local(FIXTURES.resolve(fixture));
        Model model = Model.of(folder.config(), cacheType, keyType);
        var pool = new PoolShape(model.layout(), pages, model.layout().tail() == null ? 0 : 32);
        var limits = new Limits(model.vocabulary(), pages * model.layout().pageTokens(), chunkTokens, 16, 4);
        List<Collectives> ends = InProcessCollectives.connect(ranks);
        group = new RankGroup(ends);
        devices = ends.stream()
                .map(end -> new CpuDevice(threads, end, KernelSet.ofThisHost(rounding)))
                .toList();
        List<CpuMemory> memories = devices.stream()
                .map(device -> device.allocate(pool.ofRank(ranks).bytes()))
                .toList();
        KvPool blocks = KvPool.ofRanks(
                pool,
                memories.stream()
                        .map(memory -> PoolMemory.of(memory.hostView()))
                        .toList());
        Weights weights = narrowing.apply(model.weights(Checkpoint.open(folder)));
        Program program = group.compile(rank ->
                model.compile(devices.get(rank), weights.forRank(), pool, memories.get(rank), limits.maxStepTokens()));
        engines = (tiers, grammars, speculation, clock) -> new Engine(
                program,
                blocks,
                tiers,
                limits,
                grammars,
                speculation,
                new Pace(chunkTokens, model.attentionParityTokens(), clock),
                () -> {});
        asDraft = new DraftModel(program, pool, model.vocabulary(), () -> 0);
        firstRank = memories.getFirst().hostView();
        restartWith(Tiers.none(), Grammars.without(limits.vocabulary()));
    }

    /** With a clock that stands still, so that the drafts do not depend on this host's speed. */
    void restartWith(Speculation speculation, Grammars grammars) {
        var tiers = new Tiers(new StoppedClock(Runnable::run), MemorySegment.NULL, false, null, _ -> {});
        engine = engines.create(tiers, grammars, speculation, () -> 0);
    }

    /** Its own engine must then stay idle. */
    DraftModel asDraftModel() {
        return asDraft;
    }

    MemorySegment pool() {
        return firstRank;
    }

    void restartWith(Tiers tiers, Grammars grammars) {
        engine = engines.create(tiers, grammars, Speculation.NONE, System::nanoTime);
    }

    String kernels() {
        return devices.getFirst().kernels();
    }

    static Generation generation(int[] prompt, int maxTokens, Sampling sampling) {
        return Generation.of("test", prompt, maxTokens, new int[0], sampling);
    }

    Run submit(Job job) {
        var run = new Run();
        Engine.Submission submission = engine.submit(job, event -> {
            run.events.add(event);
            if (event instanceof JobEvent.Emitted(Token token)) {
                run.tokens.add(token);
            }
        });
        run.ticket = ((Engine.Submission.Accepted) submission).ticket();
        return run;
    }

    void runUntilIdle() {
        for (int steps = 0; engine.step(); steps++) {
            if (steps > 100_000) {
                throw new AssertionError("the engine does not come to rest");
            }
        }
    }

    List<Run> generateTogether(List<Generation> generations) {
        List<Run> runs = generations.stream()
                .map(generation -> submit(Job.Generate.locally(generation)))
                .toList();
        runUntilIdle();
        runs.forEach(run -> run.ticket.close());
        return runs;
    }

    Run generate(Generation generation) {
        return generateTogether(List.of(generation)).getFirst();
    }

    @Override
    public void close() {
        group.close();
        devices.forEach(CpuDevice::close);
    }
}
