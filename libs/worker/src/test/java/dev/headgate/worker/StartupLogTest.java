package dev.headgate.worker;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Startup;
import dev.headgate.protocol.message.Startup.Phase;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class StartupLogTest {
    private final List<String> lines = new ArrayList<>();
    private long nanos;
    private final StartupLog log = new StartupLog(() -> nanos, lines::add);

    private void pass(Phase phase, double intervals) {
        for (int percent = 0; percent < 100; percent++) {
            log.accept(new Startup(phase, percent));
            nanos += (long) (intervals * StartupLog.INTERVAL.toNanos() / 100);
        }
    }

    @Test
    void aQuickPhaseIsOneLine() {
        pass(Phase.LOAD, 0.9);
        pass(Phase.WARM_UP, 0.9);

        assertThat(lines).containsExactly("Loading the weights", "Warming up");
    }

    @Test
    void aSlowPhaseSaysHowFarItHasComeAndADownloadIsLeftToItsBar() {
        pass(Phase.DOWNLOAD, 4);
        pass(Phase.LOAD, 2.5);

        assertThat(lines)
                .containsExactly("Loading the weights", "Loading the weights: 40%", "Loading the weights: 80%");
    }
}
