package dev.headgate.runtime;

/**
 * How a gated MLP joins its halves: {@code gate * sigmoid(linear * gate + cubic * gate^3) * (up + upOffset)}.
 *
 * @param limit {@code gate} is first cut to at most this, and {@code up} to within it
 */
public record Gating(float linear, float cubic, float upOffset, float limit) {
    public static final Gating SILU = silu(Float.POSITIVE_INFINITY);

    /** The approximation by tanh, which is a sigmoid of twice its argument. */
    public static final Gating GELU = new Gating(
            (float) Math.sqrt(8 / Math.PI), (float) (0.044715 * Math.sqrt(8 / Math.PI)), 0, Float.POSITIVE_INFINITY);

    public static Gating silu(float limit) {
        return new Gating(1, 0, 0, limit);
    }
}
