package dev.headgate.e2e.engines;

/** Ends a request with an error. */
final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;

    final int status;

    /** Whether the sender is to blame. */
    final boolean isViolation;

    private Failure(int status, String message, boolean isViolation) {
        super(message);
        this.status = status;
        this.isViolation = isViolation;
    }

    static Failure violation(int status, String message) {
        return new Failure(status, message, true);
    }

    static Failure ofEngine(int status, String message) {
        return new Failure(status, message, false);
    }

    static void require(boolean condition, String otherwise) {
        if (!condition) {
            throw violation(400, otherwise);
        }
    }
}
