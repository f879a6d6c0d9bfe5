package dev.headgate.router.generation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class InboxTest {
    private final Queue<Runnable> loop = new ArrayDeque<>();
    private final Inbox inbox = new Inbox(loop::add);
    private final List<String> done = new ArrayList<>();

    private void runLoop() {
        while (!loop.isEmpty()) {
            loop.poll().run();
        }
    }

    @Test
    void anotherTaskOfTheLoopWaitsForOneArrivalOfABurst() {
        Stream.of("a", "b", "c").forEach(name -> inbox.execute(() -> done.add(name)));
        loop.add(() -> done.add("heartbeat"));
        runLoop();
        inbox.execute(() -> done.add("later"));
        runLoop();
        assertThat(done).containsExactly("a", "heartbeat", "b", "c", "later");
    }

    @Test
    void aTaskThatFailsDoesNotStopTheRest() {
        inbox.execute(() -> {
            throw new IllegalStateException("a bug");
        });
        inbox.execute(() -> done.add("next"));
        assertThatThrownBy(this::runLoop).hasMessage("a bug");
        runLoop();
        assertThat(done).containsExactly("next");
    }
}
