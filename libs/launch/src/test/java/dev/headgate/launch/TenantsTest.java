package dev.headgate.launch;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TenantsTest {
    private static final String TWO = """
            tenants:
              - name: search
                keys: [SECRET-1, "#SECRET'\\"2,]"]
                max_concurrent_requests: 8
                request-rate: 600/m
                token-rate: 5000 per 10 seconds
                weight: 0.001
                priority: -1
                cache_group: 007
              - name: 007
                key: 0123
                token-rate:
            port: 1234
            """;

    private static final List<TenantConfig> PARSED = List.of(
            new TenantConfig(
                    "search",
                    List.of("SECRET-1", "#SECRET'\"2,]"),
                    Optional.of(8),
                    Optional.of(new Rate(600, Duration.ofMinutes(1))),
                    Optional.of(new Rate(5000, Duration.ofSeconds(10))),
                    0.001,
                    -1,
                    "007"),
            new TenantConfig(
                    "007", List.of("0123"), Optional.empty(), Optional.empty(), Optional.empty(), 1, 0, "007"));

    @TempDir
    Path folder;

    private Settings serve(String yaml) throws IOException {
        Path file = Files.writeString(folder.resolve("a.yaml"), yaml);
        return Settings.parse(Command.SERVE, new String[] {"--config", file.toString()}, Map.of());
    }

    private static Settings router(Map<String, String> environment, String... args) {
        return Settings.parse(Role.ROUTER, args, environment);
    }

    @Test
    void everyFieldIsReadAsWritten() throws IOException {
        Settings settings = serve(TWO);

        assertThat(settings.get(Flags.TENANTS)).isEqualTo(PARSED);
        assertThat(settings.get(Flags.TENANTS).toString()).doesNotContain("SECRET");
        assertThat(settings.get(Flags.PORT)).isEqualTo(1234);
    }

    @Test
    void serveHandsTenantsToTheRouterAlone() throws IOException {
        Settings serve = serve(TWO);

        assertThat(router(serve.environmentFor(Role.ROUTER, Map.of())).get(Flags.TENANTS))
                .isEqualTo(PARSED);
        assertThat(serve.environmentFor(Role.DECODE, Map.of("HEADGATE_TENANTS", "[]")))
                .containsOnlyKeys("HEADGATE_PORT");
    }

    @ParameterizedTest
    @ValueSource(strings = {"équipe", "поиск", "検索𠮷"})
    void aNameInAnyScriptReachesTheRouterWhateverTheLocale(String name) throws IOException {
        var environment = serve("tenants: [{name: " + name + ", key: a\\b}]").environmentFor(Role.ROUTER, Map.of());

        assertThat(environment.get("HEADGATE_TENANTS")).isASCII();
        assertThat(router(environment).get(Flags.TENANTS).getFirst())
                .extracting(TenantConfig::name, TenantConfig::keys)
                .containsExactly(name, List.of("a\\b"));
    }

    @Test
    void theVariableTakesJsonAndThereIsNoFlag() {
        assertThat(router(Map.of("HEADGATE_TENANTS", "[{\"name\":\"007\",\"key\":\"0123\"}]"))
                        .get(Flags.TENANTS))
                .containsExactly(PARSED.getLast());
        assertThatThrownBy(() -> router(Map.of("HEADGATE_TENANTS", "[{name: a}]")))
                .hasMessage("HEADGATE_TENANTS line 1: this tenant has no key");
        assertThatThrownBy(() -> router(Map.of(), "--tenants=[]")).hasMessageContaining("section of the config file");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            - name: a                                       | line 2: this tenant has no key
            - key: SECRET                                   | line 2: this tenant has no name
            - name: a;  key: SECRET;- name: a;  key: b      | line 4: a tenant of this name is already listed on line 2
            - name: a;  key: SECRET;- name: b;  key: SECRET | line 5: this key is already listed on line 3
            - name: a;  key: SECRET;  name: b               | line 4: name is already set on line 2
            - name: default;  key: SECRET                   | line 2: invalid name: default is the tenant of --api-key
            - name: a;    SECRET                            | line 2: invalid name: expected 1 to 64
            - name: a;  key: SECRET 2                       | line 3: invalid key: expected 1 to 512
            - name: a;  key: ${SECRET}                      | line 3: invalid key: expected the secret itself
            - name: a;  key: #SECRET                        | line 3: key has no value
            - name: a;  key: !SECRET                        | line 3: key has no value
            - name: a;  key: *SECRET                        | line 3: YAML aliases are not supported
            - name: a;  key: 'SECRET                        | not valid YAML
            - name: a;  keys: SECRET,SECRET2                | line 3: several keys need a list
            - name: a;  keys: [{SECRET: 1}]                 | line 3: key takes one plain value
            - {name: a, keys: b, SECRET}                    | line 2: unknown field of a tenant
            - name: a;  wieght: 2                           | did you mean weight?
            - name: a;  weight: 0                           | line 3: invalid weight: expected a number
            - name: a;  priority: high                      | line 3: invalid priority: expected a whole number
            - name: a;  max-concurrent-requests: 0          | line 3: invalid max-concurrent-requests
            - name: a;  request-rate: 10                    | line 3: invalid request-rate: expected a whole number
            - SECRET                                        | line 2: tenants takes a list
            "  SECRET:;    name: a"                         | line 2: tenants takes a list
            - {name: a, key: SECRET};admin-key: SECRET      | line 3) is also a key of tenant a
            - {name: a, key: SECRET};api-key: SECRET        | line 3) is also a key of tenant a
            api-key: #SECRET                                | line 2: api-key has no value
            api-key:SECRET: 1                               | line 2: expected a colon and a space after api-key
            """)
    void aMistakeNamesItsLineAndNoKey(String lines, String explanation) {
        assertThatThrownBy(() -> serve("tenants:\n" + lines.replace(';', '\n')))
                .isInstanceOf(StartupException.class)
                .hasMessageContaining(explanation)
                .hasMessageNotContaining("SECRET")
                .hasNoCause();
    }

    @Test
    void theListIsBounded() throws IOException {
        assertThat(serve(tenants(TenantsSection.MAX_TENANTS, 64)).get(Flags.TENANTS))
                .hasSize(TenantsSection.MAX_TENANTS);
        assertThatThrownBy(() -> serve(tenants(TenantsSection.MAX_TENANTS + 1, 64)))
                .hasMessageContaining("line 258: there can be at most 256 tenants");
        assertThatThrownBy(() -> serve(tenants(TenantsSection.MAX_TENANTS, 500)))
                .hasMessageContaining("more than 120000 characters");
    }

    private static String tenants(int count, int keyChars) {
        return IntStream.range(0, count)
                .mapToObj(i -> "- {name: t" + i + ", key: " + "k".repeat(keyChars) + i + "}\n")
                .collect(joining("", "tenants:\n", ""));
    }

    @ParameterizedTest
    @CsvSource({"10/s, 10/s", "10 / Min, 10/m", "7/90s, 7/90s", "7/120s, 7/2m", "1/250ms, 1/250ms", "9 per day, 9/24h"})
    void aRateHasOneSpelling(String typed, String spelling) {
        assertThat(Rate.parse(typed)).hasToString(spelling).isEqualTo(Rate.parse(spelling));
    }

    @ParameterizedTest
    @ValueSource(strings = {"10", "0/s", "0.5/s", "1,000/m", "10k/m", "10/0s", "10/25h", "10/week", "3000000000/s"})
    void anUnclearRateIsRefused(String text) {
        assertThatThrownBy(() -> Rate.parse(text)).hasMessageStartingWith("expected ");
    }
}
