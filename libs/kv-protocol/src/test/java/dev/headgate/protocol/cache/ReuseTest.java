package dev.headgate.protocol.cache;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ReuseTest {
    private static final List<CacheLayout.Group> GROUPS = List.of(new CacheLayout.Group("kv", "test", 1, 1, 1));
    private static final Map<Character, Tier> TIERS = Map.of('G', Tier.DEVICE, 'H', Tier.HOST, 'D', Tier.DISK);

    /**
     * A page has 10 tokens and 10 bytes, and a recurrent state 100 bytes. A token takes a second, and so does reading
     * 10 bytes from the host.
     */
    @ParameterizedTest
    @CsvSource({
        "GGHD, , 0.5, 40",
        "GGHD, , 1.5, 30",
        "GGDH, , 1.5, 40",
        "GGDH, , 2.5, 20",
        "GG-H, , 0.5, 20",
        "GGGG, -G--, 0.5, 20",
        "GGGG, -G-H, 0.5, 40",
        "GGGG, -G-D, 0.5, 20",
        "HHHH, ----, 0.5, 0"
    })
    void stopsWhereLoadingWouldBeSlowerThanComputing(
            String pages, String states, double diskSecondsPerByte, int tokens) {
        var layout = new CacheLayout(10, GROUPS, states == null ? null : new CacheLayout.Tail("test", 1, 100));

        Reuse reuse = Reuse.best(layout, 4, new Reuse.Holdings() {
            @Override
            public Tier find(Block.Kind kind, int page) {
                return TIERS.get((kind == Block.Kind.PAGE ? pages : states).charAt(page));
            }

            @Override
            public double secondsPerByte(Tier tier) {
                return Map.of(Tier.HOST, 0.1, Tier.DISK, diskSecondsPerByte).getOrDefault(tier, 0.0);
            }

            @Override
            public double computeSeconds(int fromToken) {
                return 41 - fromToken;
            }
        });

        assertThat(reuse.tokens()).isEqualTo(tokens);
    }

    @Test
    void aSaltThatSpellsAPageDoesNotPassForIt() {
        assertThat(PrefixHash.EMPTY.within("\0a\0b")).isNotEqualTo(PrefixHash.EMPTY.extend(new int[] {'a', 'b'}, 0, 2));
    }
}
