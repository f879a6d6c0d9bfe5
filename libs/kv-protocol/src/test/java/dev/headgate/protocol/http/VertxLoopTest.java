package dev.headgate.protocol.http;

import static org.assertj.core.api.Assertions.assertThat;

import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class VertxLoopTest {
    @Test
    void aDedicatedLoopKeepsTimeWhileAllOthersAreBusy() {
        Vertx vertx = Vertx.vertx(new VertxOptions().setEventLoopPoolSize(1));
        var fired = new CompletableFuture<String>();
        try {
            VertxLoop loop = VertxLoop.dedicated(vertx, "own");
            new VertxLoop(vertx).execute(fired::join);
            loop.execute(() -> loop.schedule(
                    Duration.ofMillis(1),
                    () -> fired.complete(Thread.currentThread().getName())));
            assertThat(fired).succeedsWithin(Duration.ofMinutes(1)).isEqualTo("own");
        } finally {
            fired.complete("");
            vertx.close().toCompletionStage().toCompletableFuture().join();
        }
    }
}
