package dev.headgate.worker.boot;

import dev.headgate.engine.draft.DraftModel;
import dev.headgate.engine.draft.Speculation;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.launch.Flags;
import dev.headgate.launch.LoadFormat;
import dev.headgate.launch.Settings;
import dev.headgate.launch.SpeculativeAlgorithm;
import dev.headgate.launch.StartupException;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.modelfiles.Tokenizer;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.cpu.CpuDevice;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jboss.logging.Logger;

/** A decode worker's speculative decoding, as its settings ask for it and its model allows. */
final class SpeculationSetup {
    private static final Logger LOG = Logger.getLogger(SpeculationSetup.class);

    /** The draft model's pool. Only a few sequences draft at once, and one that does not fit decodes without. */
    private static final int MOST_DRAFT_TOKENS = 16_384;

    private SpeculationSetup() {}

    /** It loads the draft model, so call it before the memory that is left is divided. */
    static Speculation load(ModelSetup served, List<byte[]> tokenTexts, Hardware hardware) {
        Settings settings = served.settings();
        Optional<String> path = settings.get(Flags.SPECULATIVE_DRAFT_MODEL_PATH);
        SpeculativeAlgorithm algorithm = settings.get(Flags.SPECULATIVE_ALGORITHM)
                .orElse(
                        path.isPresent()
                                ? SpeculativeAlgorithm.STANDALONE
                                : hardware instanceof CpuHardware
                                        ? SpeculativeAlgorithm.NGRAM
                                        : SpeculativeAlgorithm.NONE);
        if (algorithm != SpeculativeAlgorithm.STANDALONE && path.isPresent()) {
            LOG.warn("--speculative-draft-model-path has no effect unless --speculative-algorithm is standalone");
        }
        if (algorithm == SpeculativeAlgorithm.NONE) {
            return Speculation.NONE;
        }
        if (served.model().layout().tail() != null) {
            boolean asked = path.isPresent() || settings.isGiven(Flags.SPECULATIVE_ALGORITHM);
            LOG.log(
                    asked ? Logger.Level.WARN : Logger.Level.INFO,
                    "Speculative decoding is off: this model's recurrent state cannot be taken back after a wrong guess");
            return Speculation.NONE;
        }
        int guesses = settings.get(Flags.SPECULATIVE_NUM_DRAFT_TOKENS) - 1;
        if (algorithm == SpeculativeAlgorithm.NGRAM) {
            return Speculation.ofNgrams(guesses);
        }
        if (path.isEmpty()) {
            throw new StartupException("--speculative-algorithm standalone needs --speculative-draft-model-path");
        }
        if (!(hardware instanceof CpuHardware cpu)) {
            throw new StartupException(
                    "--speculative-draft-model-path runs only on a CPU; on a GPU use --speculative-algorithm ngram");
        }
        try {
            return draftModel(served, tokenTexts, path.get(), cpu.forDraftModel(settings))
                    .speculation(guesses);
        } catch (ModelFileException e) {
            throw new StartupException("--speculative-draft-model-path: " + e.getMessage(), e);
        }
    }

    private static DraftModel draftModel(
            ModelSetup served, List<byte[]> tokenTexts, String path, CpuHardware hardware) {
        Settings settings = served.settings();
        ModelFolder folder = folder(path, ModelFolder.Contents.WITHOUT_WEIGHTS);
        Model model = Model.of(folder.config(), ElementType.BFLOAT16, ElementType.BFLOAT16);
        if (model.layout().tail() != null) {
            throw new ModelFileException("this model's recurrent state cannot be taken back after a wrong guess");
        }
        requireSameTokens(Tokenizer.textOfTokens(folder), tokenTexts);
        Checkpoint checkpoint = settings.get(Flags.LOAD_FORMAT) == LoadFormat.DUMMY
                ? null
                : Checkpoint.open(folder(path, ModelFolder.Contents.WITH_WEIGHTS));
        int tokens = Math.min(MOST_DRAFT_TOKENS, model.contextLength());
        var pool = new PoolShape(model.layout(), model.layout().pagesFor(tokens), 0);
        CpuDevice device = hardware.devices().getFirst();
        Program program = hardware.load(
                        model,
                        served.narrowed(checkpoint == null ? Weights.dummy() : model.weights(checkpoint)),
                        checkpoint,
                        _ -> {},
                        weights -> model.compile(
                                device, weights.apply(0), pool, device.allocate(pool.bytes()), DraftModel.STEP_TOKENS))
                .program();
        LOG.infof(
                "Loaded the draft model %s, with a KV pool of %d tokens (%s)",
                path, tokens, PoolSizing.mebibytes(pool.bytes()));
        return new DraftModel(program, pool, model.vocabulary(), System::nanoTime);
    }

    private static ModelFolder folder(String path, ModelFolder.Contents contents) {
        return ModelFolder.resolve(path, Optional.empty(), contents, System.getenv(), System.err, _ -> {});
    }

    /** Tokens without text, which are special or padding, may differ. */
    private static void requireSameTokens(List<byte[]> draft, List<byte[]> served) {
        IntStream.range(0, Math.min(draft.size(), served.size()))
                .filter(id -> draft.get(id).length > 0
                        && served.get(id).length > 0
                        && !Arrays.equals(draft.get(id), served.get(id)))
                .findFirst()
                .ifPresent(id -> {
                    throw new ModelFileException(
                            "its tokenizer is not that of --model-path: they differ at token " + id);
                });
    }
}
