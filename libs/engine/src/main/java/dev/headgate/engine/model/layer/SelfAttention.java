package dev.headgate.engine.model.layer;

import dev.headgate.engine.model.Dimension;
import dev.headgate.engine.model.Rope;
import dev.headgate.engine.model.RowRuns;
import dev.headgate.engine.model.Weights;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.MixerOperations;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.Shard;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Grouped-query attention with RoPE. Ranks divide the heads. Where they outnumber the KV heads, neighbours hold the same one.
 *
 * @param window a query sees itself and the {@code window - 1} tokens before it; {@link #UNLIMITED} for all
 */
public record SelfAttention(Heads heads, Rope rope, int window, Set<Trait> traits) implements Sublayer {
    public static final int UNLIMITED = MixerOperations.Attention.UNLIMITED;

    public enum Trait {
        QKV_BIAS,
        OUTPUT_BIAS,
        /** Queries and keys are normalised head by head. */
        HEAD_NORMS,
        /** So are values, without weights, and scores are not divided by the root of the head size. */
        UNIT_VALUES,
        /** One tensor has the rows of the queries, the keys and the values. */
        FUSED,
        /** Each head's query is followed by a gate for its output. */
        GATED,
        SINKS,
        /** The projection of the keys gives the values too. */
        KEYS_AS_VALUES,
        /** It has no keys or values of its own, and reads those of the last layer of its kind. */
        SHARED_KV,
        /** Its window is kept in a ring, and not in pages. */
        RING
    }

    public SelfAttention(Heads heads, Rope rope) {
        this(heads, rope, UNLIMITED, Set.of());
    }

    public SelfAttention with(Trait trait) {
        return with(trait, true);
    }

    public SelfAttention with(Trait trait, boolean wanted) {
        return wanted ? new SelfAttention(heads, rope, window, EnumSet.of(trait, traits.toArray(Trait[]::new))) : this;
    }

    public SelfAttention sliding(int tokens) {
        return new SelfAttention(heads, rope, tokens, traits);
    }

    boolean stores() {
        return !has(Trait.SHARED_KV);
    }

    boolean hasRing() {
        return has(Trait.RING);
    }

    private boolean has(Trait trait) {
        return traits.contains(trait);
    }

    @Override
    public double activeWidth() {
        return (has(Trait.GATED) ? 3.0 : 2.0) * heads.queryWidth() + (stores() ? 2.0 * heads.kvWidth() : 0);
    }

    @Override
    public List<Dimension> divided(int ranks) {
        return List.of(
                new Dimension("num_attention_heads", heads.queries()),
                new Dimension("num_key_value_heads", ranks % heads.kv() == 0 ? ranks : heads.kv()));
    }

    @Override
    public Loaded load(Assembly assembly, String layer) {
        return new OnRank(this, assembly, layer + "self_attn.");
    }

    private static final class OnRank implements Loaded {
        private final SelfAttention attention;
        private final MixerOperations.Attention place;
        private final boolean completesCache;
        private final boolean repeatsNeighbour;
        private final float epsilon;
        private final Linear input;
        private final @Nullable Linear gate;
        private final @Nullable Constants queryNorm;
        private final @Nullable Constants keyNorm;
        private final @Nullable Constants valueNorm;
        private final @Nullable Constants sinks;
        private final Linear output;
        private final Activations angles;
        private final Activations qkv;
        private final Activations attended;
        private final Activations gates;

        OnRank(SelfAttention attention, Assembly assembly, String prefix) {
            Heads heads = attention.heads;
            Shard rank = assembly.rank();
            Shard kv = assembly.places().shard;
            // A rank's queries must cover each of its KV heads alike. If they cannot, it computes all that its
            // neighbours do.
            Shard queries = kv.size(heads.kv()) == 1 ? rank : kv;
            this.attention = attention;
            this.repeatsNeighbour = rank.index() % (rank.count() / queries.count()) != 0;
            this.place = assembly.places().of(attention);
            this.completesCache = attention.stores() && assembly.places().allTaken();
            this.epsilon = assembly.decoder().epsilon();
            this.input = assembly.linear(attention.has(Trait.QKV_BIAS), attention.inputs(prefix, queries, kv));
            this.gate = attention.has(Trait.GATED)
                    ? assembly.linear(attention.has(Trait.QKV_BIAS), attention.besideGates(prefix, queries, 1))
                    : null;
            boolean normed = attention.has(Trait.HEAD_NORMS);
            boolean unit = attention.has(Trait.UNIT_VALUES);
            this.queryNorm = normed
                    ? assembly.norm(prefix + "q_norm", heads.size(), unit ? (float) Math.sqrt(heads.size()) : 1)
                    : null;
            this.keyNorm = normed && attention.stores() ? assembly.norm(prefix + "k_norm", heads.size(), 1) : null;
            this.valueNorm = unit && attention.stores() ? assembly.filled(heads.size(), 1) : null;
            this.sinks = attention.has(Trait.SINKS)
                    ? assembly.weights()
                            .constants(
                                    assembly.device(), "", new Weights.Part(prefix + "sinks", heads.queries(), queries))
                    : null;
            this.output =
                    assembly.output(prefix + "o_proj", heads.queryWidth(), queries, attention.has(Trait.OUTPUT_BIAS));
            this.angles = assembly.angles(attention.rope);
            this.attended = assembly.scratch("attended", queries.size(heads.queryWidth()));
            this.qkv = assembly.scratch("qkv", attended.width() + 2 * kv.size(heads.kvWidth()));
            this.gates = gate == null ? attended : assembly.scratch("attention gates", attended.width());
        }

        @Override
        public void apply(Operations operations, Activations in, Activations out) {
            if (attention.stores()) {
                input.apply(operations, in, qkv);
            } else {
                input.apply(operations, in, attended);
                operations.rows().copy(attended, 0, qkv, 0, attended.width());
            }
            int kvWidth = (qkv.width() - attended.width()) / 2;
            normalize(operations, queryNorm, 0, attended.width());
            normalize(operations, keyNorm, attended.width(), kvWidth);
            normalize(operations, valueNorm, attended.width() + kvWidth, kvWidth);
            operations.mixers().rotate(qkv, angles, place, attention.stores());
            if (completesCache) {
                operations.cacheIsComplete();
            }
            operations.mixers().attend(qkv, place, sinks, attended);
            if (gate != null) {
                gate.apply(operations, in, gates);
                operations.rows().weighBySigmoid(gates, attended);
            }
            output.apply(operations, attended, out);
            if (repeatsNeighbour) {
                operations.rows().scale(out, 0);
            }
        }

        private void normalize(Operations operations, @Nullable Constants norm, int firstColumn, int columns) {
            if (norm != null) {
                operations.normalizeHeads(qkv, firstColumn, columns / norm.length(), norm, epsilon);
            }
        }
    }

    private Weights.Part[] inputs(String prefix, Shard queries, Shard kv) {
        int queryWidth = heads.queryWidth();
        int kvWidth = heads.kvWidth();
        if (has(Trait.FUSED)) {
            String module = prefix + "qkv_proj";
            int all = queryWidth + 2 * kvWidth;
            return new Weights.Part[] {
                new Weights.Part(module, all, queries, RowRuns.of(0, queryWidth)),
                new Weights.Part(module, all, kv, RowRuns.of(queryWidth, kvWidth)),
                new Weights.Part(module, all, kv, RowRuns.of(queryWidth + kvWidth, kvWidth))
            };
        }
        Weights.Part query = has(Trait.GATED)
                ? besideGates(prefix, queries, 0)
                : new Weights.Part(prefix + "q_proj", queryWidth, queries);
        return !stores()
                ? new Weights.Part[] {query}
                : new Weights.Part[] {
                    query,
                    new Weights.Part(prefix + "k_proj", kvWidth, kv),
                    new Weights.Part(prefix + (has(Trait.KEYS_AS_VALUES) ? "k_proj" : "v_proj"), kvWidth, kv)
                };
    }

    /** @param half 0 for the queries, and 1 for their gates */
    private Weights.Part besideGates(String prefix, Shard queries, int half) {
        return new Weights.Part(
                prefix + "q_proj",
                2 * heads.queryWidth(),
                queries,
                new RowRuns(half * heads.size(), heads.size(), 2 * heads.size(), heads.queries()));
    }
}
