package dev.headgate.protocol.net;

import dev.headgate.protocol.message.CacheChanges;
import dev.headgate.protocol.message.Flush;
import dev.headgate.protocol.message.FromDecode;
import dev.headgate.protocol.message.FromPrefill;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.ToCache;
import dev.headgate.protocol.message.ToDecode;
import dev.headgate.protocol.message.ToPrefill;
import dev.headgate.protocol.message.ToWorker;
import java.time.Duration;

/**
 * One kind of stream that a worker serves.
 *
 * @param heartbeat how often each side shows that it is alive
 * @param patience how many heartbeat periods of silence end the stream
 */
public record Route<Q, A>(String path, Class<Q> requests, Class<A> answers, Duration heartbeat, int patience) {

    public static final Route<ToDecode, FromDecode> GENERATE =
            new Route<>("/internal/generate", ToDecode.class, FromDecode.class, Duration.ofSeconds(1), 4);

    /**
     * A transfer session: the stream from decode to prefill for one KV transfer. Its heartbeats are the lease on
     * prefill's pages.
     */
    public static final Route<ToPrefill, FromPrefill> ROOM =
            new Route<>("/internal/room", ToPrefill.class, FromPrefill.class, Duration.ofSeconds(1), 4);

    public static final Route<ToWorker, LoadReport> REPORTS =
            new Route<>("/internal/reports", ToWorker.class, LoadReport.class, Duration.ofMillis(500), 5);

    public static final Route<ToCache, CacheChanges> CACHE =
            new Route<>("/internal/cache", ToCache.class, CacheChanges.class, Duration.ofSeconds(2), 4);

    public static final Route<Flush, Flush.Answer> FLUSH =
            new Route<>("/internal/flush", Flush.class, Flush.Answer.class, Duration.ofSeconds(1), 4);
}
