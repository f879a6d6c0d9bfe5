package dev.headgate.protocol.cache;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HexFormat;
import java.util.Optional;
import java.util.StringJoiner;

/** What must be equal on two workers for one's KV to be of use to the other. */
public record Fingerprint(int protocolVersion, String config, String weights, String numerics, CacheLayout layout) {

    /** What {@link #config} is for a config.json in its canonical form. */
    public static String ofConfig(String canonicalJson) {
        return HexFormat.of().formatHex(Sha256.newDigest().digest(canonicalJson.getBytes(UTF_8)), 0, 16);
    }

    /** Names the first part that differs. */
    public Optional<String> difference(Fingerprint other) {
        return differs("protocol version", protocolVersion, other.protocolVersion)
                .or(() -> differs("model config", config, other.config))
                .or(() -> differs("weights", weights, other.weights))
                .or(() -> differs("numerics", numerics, other.numerics))
                .or(() -> differs("page size", layout.pageTokens(), other.layout.pageTokens()))
                .or(() -> differs("cache format", layout, other.layout));
    }

    /** The same, for what makes it another model, whose tokens cannot stand in for this one's. */
    public Optional<String> modelDifference(Fingerprint other) {
        return differs("model config", config, other.config).or(() -> differs("weights", weights, other.weights));
    }

    /**
     * Names all that decides a block's bytes, for the disk tier. The protocol version does not, so stored blocks outlive
     * it. The text is part of the stored format.
     */
    public long space() {
        var text = new StringJoiner("\n").add(config).add(weights).add(numerics).add("page " + layout.pageTokens());
        for (CacheLayout.Group group : layout.groups()) {
            text.add("group " + group.name() + " " + group.format() + " " + group.heads() + " " + group.tokensPerRow()
                    + " " + group.rowBytes());
        }
        CacheLayout.Tail state = layout.tail();
        if (state != null) {
            text.add("tail " + state.format() + " " + state.heads() + " " + state.headBytes());
        }
        return PrefixHash.EMPTY.within(text.toString()).high();
    }

    private static Optional<String> differs(String part, Object ours, Object theirs) {
        return ours.equals(theirs) ? Optional.empty() : Optional.of(part + " (" + ours + " against " + theirs + ")");
    }
}
