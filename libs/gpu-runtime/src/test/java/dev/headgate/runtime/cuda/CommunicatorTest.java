package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class CommunicatorTest {
    @Test
    void itIsFreedOnceAndNeverUnderACall() {
        var communicator = new Communicator<>("handle");
        List<String> freed = new ArrayList<>();

        communicator.call(_ ->
                CompletableFuture.runAsync(() -> communicator.free(freed::add)).join());
        assertThat(freed).isEmpty();

        communicator.free(freed::add);
        communicator.free(freed::add);
        assertThat(freed).containsExactly("handle");
        assertThatThrownBy(() -> communicator.call(_ -> {})).hasMessage("another rank failed");
    }
}
