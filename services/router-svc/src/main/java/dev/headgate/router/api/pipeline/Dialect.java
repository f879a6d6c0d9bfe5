package dev.headgate.router.api.pipeline;

import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.models.ServedModel;

/**
 * One route's wire format. Keys, limits, admission, failover and diagnosis are the same for all. Both methods run on a
 * worker thread, and throw the {@link ApiError} that says what is wrong with the body.
 */
public interface Dialect {
    String path();

    /** @param model the one that the body's {@code model} names */
    InferenceRequest read(Field body, ServedModel model);

    /** @param body for the fields that only shape the reply; the writer must not keep it, as it may be large */
    ReplyWriter writer(Field body, PreparedRequest request);

    default ErrorFormat errors() {
        return ErrorFormat.OPENAI;
    }
}
