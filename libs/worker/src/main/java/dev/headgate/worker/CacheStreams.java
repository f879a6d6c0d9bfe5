package dev.headgate.worker;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.cache.CacheWatch;
import dev.headgate.engine.cache.TieredCache;
import dev.headgate.protocol.message.CacheChanges;
import dev.headgate.protocol.message.Flush;
import dev.headgate.protocol.message.ToCache;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.net.Wire;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;

/** Tells routers what this worker's cache holds, and takes their prefetches and flushes. */
public final class CacheStreams {
    private final Worker worker;

    public CacheStreams(Worker worker) {
        this.worker = worker;
    }

    public Wire.Acceptor watchAcceptor() {
        return Channel.acceptor(worker.loop(), Route.CACHE, Watcher::new);
    }

    public Wire.Acceptor flushAcceptor() {
        return Channel.acceptor(worker.loop(), Route.FLUSH, Flusher::new);
    }

    private Optional<TieredCache> cache() {
        return worker.backend().map(backend -> backend.engine().cache());
    }

    private final class Watcher implements Channel.Listener<ToCache> {
        private final Channel<ToCache, CacheChanges> router;
        private @Nullable CacheWatch watch;
        private boolean wanted;

        Watcher(Channel<ToCache, CacheChanges> router) {
            this.router = router;
        }

        @Override
        public void onMessage(ToCache message) {
            TieredCache cache = cache().orElse(null);
            if (cache == null) {
                // The router took this for an earlier start of the worker, and will come again.
                router.close();
                return;
            }
            switch (message) {
                case ToCache.Prefetch prefetch -> cache.prefetch(prefetch);
                case ToCache.More _ -> {
                    if (watch == null) {
                        watch = cache.watch(() -> worker.loop().execute(this::send));
                    }
                    wanted = true;
                    send();
                }
            }
        }

        private void send() {
            while (wanted) {
                CacheChanges changes = requireNonNull(watch).take().orElse(null);
                if (changes == null) {
                    return;
                }
                router.send(changes);
                wanted = !changes.full();
            }
        }

        @Override
        public void onLost(String reason) {
            wanted = false;
            if (watch != null) {
                watch.close();
            }
        }
    }

    private final class Flusher implements Channel.Listener<Flush> {
        private final Channel<Flush, Flush.Answer> router;

        Flusher(Channel<Flush, Flush.Answer> router) {
            this.router = router;
        }

        @Override
        public void onMessage(Flush flush) {
            var _ = cache().map(cache -> cache.flush(flush.deepest()))
                    .orElseGet(() -> CompletableFuture.failedFuture(new IllegalStateException("it is still starting")))
                    .whenCompleteAsync(
                            (_, error) -> router.sendAndClose(new Flush.Answer(problem(error))), worker.loop());
        }

        private static @Nullable String problem(@Nullable Throwable error) {
            Throwable cause = error instanceof CompletionException ? error.getCause() : error;
            return cause == null ? null : String.valueOf(cause.getMessage());
        }

        @Override
        public void onLost(String reason) {
            // The flush goes on; only its answer has nowhere to go.
        }
    }
}
