package dev.headgate.e2e.harness;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;

/** What a test may send to a process that it has started. */
public enum Signal {
    HUP,
    TERM,
    KILL,
    STOP,
    CONT;

    public void send(ProcessHandle process) {
        try {
            Process kill = new ProcessBuilder("sh", "-c", "kill -" + name() + " " + process.pid()).start();
            assertThat(kill.onExit().join().exitValue()).isZero();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
