package dev.headgate.router.api.pipeline.schema;

/** A schema that is malformed, or asks for what cannot be enforced. The message follows the name of its field. */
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

    /** @param property the path of the value that it is about, which is empty for the whole */
    SchemaException at(String property) {
        return property.isEmpty() ? this : new SchemaException(getMessage() + " at '" + property + "'", unsupported);
    }

    /** Its message, for a caller that can do without what is unsupported. One about a malformed schema is thrown on. */
    String ifUnsupported() {
        if (!unsupported) {
            throw this;
        }
        return String.valueOf(getMessage());
    }

    public boolean isUnsupported() {
        return unsupported;
    }
}
