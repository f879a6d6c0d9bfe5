package dev.headgate.protocol.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Peer;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Real libucp, with the other side in a process that is frozen or killed in mid-read. */
@EnabledIfSystemProperty(named = "headgate.ucx", matches = "true")
class UcxFaultsTest {
    private static final int BYTES = 16 << 20;
    private static final byte LENT = 42;
    private static final ObjectMapper JSON = new ObjectMapper();

    private final MemorySegment pool = Arena.ofAuto().allocate(BYTES);
    private final UcxTransport transport = over(pool, Duration.ofSeconds(3));
    private final List<Process> processes = new ArrayList<>();

    private static UcxTransport over(MemorySegment memory, Duration timeout) {
        var transport = new UcxTransport(true, timeout);
        transport.register(List.of(PoolMemory.of(memory)));
        return transport;
    }

    /** Lends its pool until its input ends. Given an exposure, it reads that pool for ever instead. */
    public static void main(String[] arguments) throws IOException {
        MemorySegment memory = Arena.global().allocate(BYTES).fill(LENT);
        UcxTransport own = over(memory, Duration.ofSeconds(30));
        if (arguments.length == 0) {
            System.out.println(JSON.writeValueAsString(new Exposure(1, BYTES, own.exposure())));
            System.in.transferTo(OutputStream.nullOutputStream());
            return;
        }
        while (true) {
            read(own, memory, JSON.readValue(arguments[0], Exposure.class)).join();
            System.out.println("{}");
        }
    }

    private static CompletableFuture<?> read(UcxTransport with, MemorySegment to, Exposure from) throws IOException {
        var peer = new Peer(
                URI.create("http://prefill"),
                HexFormat.of().formatHex(from.ucx().worker()));
        return with.open(peer, "session", from)
                .read(
                        new Block(Block.Kind.PAGE, 0, 0, new int[0]),
                        new Destination(PoolMemory.of(to), 0, BYTES, Runnable::run))
                .toCompletableFuture();
    }

    private String start(String... arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                getClass().getName()));
        command.addAll(List.of(arguments));
        var builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.DISCARD);
        // Through shared memory a frozen peer would not hold a read up.
        builder.environment().put("UCX_TLS", "tcp");
        processes.add(builder.start());
        return processes
                .getLast()
                .inputReader()
                .lines()
                .filter(line -> line.startsWith("{"))
                .findFirst()
                .orElseThrow();
    }

    private Exposure startLender() throws IOException {
        Exposure lender = JSON.readValue(start(), Exposure.class);
        assertReads(lender);
        return lender;
    }

    private void assertReads(Exposure lender) throws IOException {
        read(transport, pool.fill((byte) 0), lender).join();
        assertFilled(pool, LENT);
    }

    private static void assertFilled(MemorySegment memory, byte value) {
        assertThat(memory.mismatch(MemorySegment.ofArray(new byte[BYTES]).fill(value)))
                .isEqualTo(-1);
    }

    private void signal(String name) throws Exception {
        assertThat(new ProcessBuilder(
                                "sh",
                                "-c",
                                "kill -" + name + " " + processes.getLast().pid())
                        .start()
                        .waitFor())
                .isZero();
    }

    @AfterEach
    void stop() {
        transport.close();
        processes.forEach(Process::destroyForcibly);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aLenderThatDiesFailsTheReadsAndTheNextLenderIsRead(boolean frozenFirst) throws Exception {
        Exposure lender = startLender();
        if (frozenFirst) {
            signal("STOP");
        }
        List<CompletableFuture<?>> reads = new ArrayList<>();
        while (reads.size() < (frozenFirst ? 1 : 40)) {
            reads.add(read(transport, pool, lender));
        }
        processes.getLast().destroyForcibly().waitFor();

        assertThatThrownBy(reads.getLast()::join).hasCauseInstanceOf(IOException.class);
        assertThatThrownBy(() -> read(transport, pool, lender).join()).isInstanceOf(CompletionException.class);
        assertReads(startLender());
    }

    @Test
    void aReadThatTimedOutNeverLands() throws Exception {
        Exposure lender = startLender();
        signal("STOP");
        assertThatThrownBy(() -> read(transport, pool, lender).join()).hasMessageContaining("not read within 3000 ms");
        pool.fill((byte) 7);
        signal("CONT");

        // The lender meets the old request before it has answered these.
        MemorySegment elsewhere = Arena.ofAuto().allocate(BYTES);
        try (UcxTransport other = over(elsewhere, Duration.ofSeconds(30))) {
            for (int i = 0; i < 10; i++) {
                read(other, elsewhere, lender).join();
            }
        }
        assertFilled(pool, (byte) 7);
        assertReads(lender);
    }

    @ParameterizedTest
    @ValueSource(strings = {"KILL", "STOP"})
    void aReaderThatDiesOrHangsLeavesTheLenderServing(String signal) throws Exception {
        Exposure lender = startLender();
        start(JSON.writeValueAsString(lender));
        signal(signal);

        assertReads(lender);
        assertReads(lender);
        assertThat(processes.getFirst().isAlive()).isTrue();
    }

    @Test
    void aWorkerThatDoesNotOfferItIsNamed() {
        assertThatThrownBy(() -> transport.open(new Peer(URI.create("http://prefill"), "e"), "session", Exposure.NONE))
                .hasMessage("http://prefill does not offer ucx; start it with --kv-transport ucx too");
    }
}
