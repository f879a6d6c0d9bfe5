package dev.headgate.router.workers.engine;

import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.ServerEvent;
import java.util.List;

/** Hears an engine's reply: events and then an end, or one whole answer, or that it was lost. */
public interface ReplyListener {
    /** Those that arrived together. */
    void onEvents(List<ServerEvent> events);

    void onStreamEnd();

    void onWhole(Answer answer);

    void onLost(String reason);
}
