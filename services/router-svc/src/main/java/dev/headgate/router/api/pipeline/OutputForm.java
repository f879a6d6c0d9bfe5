package dev.headgate.router.api.pipeline;

import dev.headgate.router.api.http.Field;
import java.util.List;

/** What a reply's text must be. */
public sealed interface OutputForm {
    /** The field that asks for it, and is blamed if it cannot be had. */
    Field source();

    /**
     * @param source a JSON schema
     * @param strict whether a keyword that cannot be enforced is an error
     */
    record Json(Field source, boolean strict) implements OutputForm {}

    /** @param source a pattern for the whole text */
    record Regex(Field source) implements OutputForm {}

    record Choice(Field source, List<String> texts) implements OutputForm {}
}
