package dev.headgate.protocol.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Peer;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SharedPoolFileTest {
    @TempDir
    Path folder;

    @Test
    void aStartReclaimsOrphansButNotLivePools() throws IOException {
        Path orphan = Files.write(folder.resolve("headgate-00000000000000aa.kv"), new byte[8]);
        Path stranger = Files.write(folder.resolve("other.kv"), new byte[8]);
        Path live = folder.resolve("headgate-00000000000000bb.kv");

        try (var _ = SharedPoolFile.create(folder, "00000000000000bb", 4096);
                var _ = SharedPoolFile.create(folder, "00000000000000cc", 4096)) {
            assertThat(orphan).doesNotExist();
            assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(live)))
                    .isEqualTo("rw-------");
        }

        try (Stream<Path> left = Files.list(folder)) {
            assertThat(left).containsExactly(stranger);
        }
    }

    @Test
    void aPoolThatDoesNotFitIsRefusedWithTheNumbers() {
        assertThatThrownBy(() -> SharedPoolFile.create(folder, Protocol.newEpoch(), 1L << 60))
                .hasMessageContaining("the KV pool needs 1099511627776 MiB");
        assertThat(folder).isEmptyDirectory();
    }

    @Test
    void anEpochCannotNameAnotherFile() {
        var transport = new ShmTransport(folder);

        assertThatThrownBy(() ->
                        transport.open(new Peer(URI.create("http://localhost"), "/../other"), "session", Exposure.NONE))
                .hasMessage("malformed epoch");
    }
}
