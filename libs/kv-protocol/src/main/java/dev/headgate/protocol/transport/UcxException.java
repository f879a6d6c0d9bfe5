package dev.headgate.protocol.transport;

/** libucp is not there, or a call to it failed. The message is one line. */
public final class UcxException extends RuntimeException {
    private static final long serialVersionUID = 1;

    UcxException(String message) {
        super(message);
    }
}
