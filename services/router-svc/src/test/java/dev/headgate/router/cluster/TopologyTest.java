package dev.headgate.router.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TopologyTest {
    private static Topology of(String flags) {
        return Topology.of(Settings.parse(Role.ROUTER, flags.split(" "), Map.of()));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --model-path m --prefill p:1 --decode d:2                        | m   | PREFILL m, DECODE m
            --model-path m --worker-urls a:1 x=b:2                           |     | ENGINE null, ENGINE x
            --pd-disaggregation --prefill p:1 8998 --decode d:2              |     | ENGINE_PREFILL null, ENGINE_DECODE null
            --model-path m --worker-urls a:1 --decode d:2                    | m   | ENGINE null, DECODE m
            --model-path m --extra-model x=n --decode d:1 x=d:2              | m x | DECODE m, DECODE x
            --pd-disaggregation --extra-model x=n --decode d:1 x=d:2 y=d:3   | x   | ENGINE_DECODE null, DECODE x, ENGINE_DECODE y
            """)
    void onlyTheModelsOfHeadgatesOwnWorkersAreLoaded(String flags, String models, String workers) {
        Topology topology = of(flags);

        assertThat(String.join(" ", topology.ownModels().keySet())).isEqualTo(models == null ? "" : models);
        assertThat(topology.workers())
                .map(worker -> worker.kind() + " " + worker.model())
                .containsExactly(workers.split(", "));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --prefill p:1 8998                                 | add --pd-disaggregation
            --decode x=d:1                                     | needs --extra-model x=PATH
            --worker-urls a:1 --decode a:1                     | is listed twice
            --model-path m --extra-model m=n                   | has the name of --model-path
            --model-path m --model-alias a=n                   | the models are m
            --worker-urls a:1 --model-alias a=b b=c            | is an alias itself
            """)
    void flagsThatContradictEachOtherAreRefused(String flags, String message) {
        assertThatThrownBy(() -> of(flags)).isInstanceOf(StartupException.class).hasMessageContaining(message);
    }
}
