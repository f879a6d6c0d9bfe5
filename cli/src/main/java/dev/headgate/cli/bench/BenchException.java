package dev.headgate.cli.bench;

/** A reason why a run gives no figures that could be trusted. The message is one line for the user. */
public final class BenchException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final int httpStatus;

    public BenchException(String message) {
        this(message, 0);
    }

    BenchException(String message, int httpStatus) {
        super(message);
        this.httpStatus = httpStatus;
    }

    public BenchException(String message, Throwable cause) {
        super(message, cause);
        this.httpStatus = 0;
    }

    /** The server's answer, if that is what went wrong; otherwise 0. */
    public int httpStatus() {
        return httpStatus;
    }

    /** @throws BenchException that names the flag, unless its value is in the range */
    public static void requireRange(String flag, double value, double min, double max) {
        if (!(value >= min && value <= max)) {
            throw new BenchException(flag + " must be from " + Numbers.plain(min) + " to " + Numbers.plain(max)
                    + ", not " + Numbers.plain(value));
        }
    }
}
