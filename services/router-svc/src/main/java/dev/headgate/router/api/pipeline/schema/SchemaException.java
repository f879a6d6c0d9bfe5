package dev.headgate.router.api.pipeline.schema;

/** A schema that is malformed, or asks for what cannot be enforced. The message completes "the schema ...". */
public final class SchemaException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final boolean unsupported;

    private SchemaException(String message, boolean unsupported) {
        super(message, null, false, false);
        this.unsupported = unsupported;
    }

    static SchemaException invalid(String message) {
        return new SchemaException(message, false);
    }

    static SchemaException unsupported(String message) {
        return new SchemaException(message, true);
    }

    public boolean isUnsupported() {
        return unsupported;
    }
}
