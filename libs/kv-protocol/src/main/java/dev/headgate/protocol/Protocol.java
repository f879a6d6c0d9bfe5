package dev.headgate.protocol;

import java.security.SecureRandom;
import java.util.HexFormat;

/** What two services must agree on before they talk. */
public final class Protocol {
    /** Raised whenever a message, a route or the KV transfer changes incompatibly. */
    public static final int VERSION = 3;

    private static final SecureRandom RANDOM = new SecureRandom();

    private Protocol() {}

    /** Names one start of one worker, so that nothing meant for an earlier start is accepted. */
    public static String newEpoch() {
        return HexFormat.of().toHexDigits(RANDOM.nextLong());
    }
}
