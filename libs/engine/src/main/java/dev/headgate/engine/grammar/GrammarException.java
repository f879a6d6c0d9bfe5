package dev.headgate.engine.grammar;

/** One request's grammar cannot be followed. The engine is unharmed. */
public final class GrammarException extends RuntimeException {
    private static final long serialVersionUID = 1;

    GrammarException(String message) {
        super(message);
    }
}
