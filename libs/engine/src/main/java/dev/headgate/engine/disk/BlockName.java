package dev.headgate.engine.disk;

import dev.headgate.protocol.cache.PrefixHash;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Names a block among those of every model in the folder.
 *
 * @param space the {@link dev.headgate.protocol.cache.Fingerprint#space()} of the worker that computed it
 */
record BlockName(long space, PrefixHash key) {
    static final int BYTES = 3 * Long.BYTES;

    private static final Pattern FILE = Pattern.compile("([0-9a-f]{16})-([0-9a-f]{16})([0-9a-f]{16})\\.kv");
    private static final HexFormat HEX = HexFormat.of();

    static Optional<BlockName> ofFile(String file) {
        Matcher parts = FILE.matcher(file);
        if (!parts.matches()) {
            return Optional.empty();
        }
        var key = new PrefixHash(
                HexFormat.fromHexDigitsToLong(parts.group(2)), HexFormat.fromHexDigitsToLong(parts.group(3)));
        return Optional.of(new BlockName(HexFormat.fromHexDigitsToLong(parts.group(1)), key));
    }

    static BlockName readFrom(ByteBuffer buffer) {
        return new BlockName(buffer.getLong(), new PrefixHash(buffer.getLong(), buffer.getLong()));
    }

    ByteBuffer writeTo(ByteBuffer buffer) {
        return buffer.putLong(space).putLong(key.high()).putLong(key.low());
    }

    String file() {
        return HEX.toHexDigits(space) + "-" + HEX.toHexDigits(key.high()) + HEX.toHexDigits(key.low()) + ".kv";
    }
}
