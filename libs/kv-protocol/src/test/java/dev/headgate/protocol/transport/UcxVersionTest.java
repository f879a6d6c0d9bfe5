package dev.headgate.protocol.transport;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class UcxVersionTest {
    @Test
    void aGpuNeedsARecentBuildWithCuda() {
        assertThat(UcxTransport.obstacleOnGpu("1.18.1", true))
                .get()
                .asString()
                .contains("1.18.1 is too old", "install 1.19");
        assertThat(UcxTransport.obstacleOnGpu("1.9.0", true)).isPresent();
        assertThat(UcxTransport.obstacleOnGpu("1.20.0", false)).get().asString().contains("cannot reach GPU memory");
        assertThat(UcxTransport.obstacleOnGpu("1.19.0", true)).isEmpty();
    }
}
