package dev.headgate.router.api.pipeline;

import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.models.RelayedModel;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.request.Tenant;
import java.util.Optional;
import java.util.function.Function;

/**
 * One route's wire format. Keys, limits, admission, failover and diagnosis are the same for all. A body is read on a
 * worker thread, which throws the {@link ApiError} that says what is wrong with it.
 */
public interface Dialect {
    record Caller(String requestId, Tenant tenant) {}

    /**
     * @param writer what it makes must not keep the body, which may be large
     * @param keptBytes what it keeps all the same
     */
    record Reading(InferenceRequest request, Function<PreparedRequest, ReplyWriter> writer, long keptBytes) {
        public Reading(InferenceRequest request, Function<PreparedRequest, ReplyWriter> writer) {
            this(request, writer, 0);
        }
    }

    /** @param keptBytes beyond the client's own body */
    record Forwarding(EngineRoute route, Field body, EngineReply reply, long keptBytes) {}

    String path();

    /** For a model on Headgate's own workers. */
    Reading read(Field body, ServedModel model, Caller caller);

    /** For a model of other engines. Empty if the request and its reply pass through as they are. */
    default Optional<Forwarding> forward(Field body, RelayedModel model, Caller caller) {
        return Optional.empty();
    }

    default ErrorFormat errors() {
        return ErrorFormat.OPENAI;
    }

    /** Gives the field that an error blames the name that it has in this API. */
    default ApiError reworded(ApiError error) {
        return error;
    }
}
