package dev.headgate.router.workers.sglang;

import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.ServerEvent;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.workers.engine.EngineClient;
import dev.headgate.router.workers.engine.ReplyListener;
import java.util.List;
import java.util.stream.LongStream;

/** A request with an id of ours. SGLang can take seconds to notice a closed connection, so it is also aborted by name. */
final class NamedRequest implements Cancellable, ReplyListener {
    /** The closed connection ends any more. */
    private static final int MOST_ABORTS = 64;

    private final EngineClient client;
    private final List<String> ids;
    private final ReplyListener listener;
    private final Cancellable call;
    private boolean over;

    /** @param id of the same length as all others, since an abort ends every request whose id begins with it */
    NamedRequest(EngineClient client, String id, EngineRequest request, ReplyListener listener) {
        this.client = client;
        this.listener = listener;
        boolean named = request.route().hasChoices() || request.route() == EngineRoute.GENERATE;
        this.ids = !named
                ? List.of()
                : request.listedPrompts() == 0 && request.choices() == 1
                        ? List.of(id)
                        : LongStream.range(0, Math.min(request.choices(), MOST_ABORTS))
                                .mapToObj(choice -> id + "_" + choice)
                                .toList();
        this.call = client.send(named ? request.with("rid", id) : request, this);
    }

    @Override
    public void cancel() {
        if (!over) {
            over = true;
            call.cancel();
            ids.forEach(id -> {
                var _ = client.post("/abort_request", Trees.object().put("rid", id));
            });
        }
    }

    @Override
    public void onEvents(List<ServerEvent> events) {
        listener.onEvents(events);
    }

    @Override
    public void onStreamEnd() {
        over = true;
        listener.onStreamEnd();
    }

    @Override
    public void onWhole(Answer answer) {
        over = true;
        listener.onWhole(answer);
    }

    @Override
    public void onLost(String reason) {
        listener.onLost(reason);
    }
}
