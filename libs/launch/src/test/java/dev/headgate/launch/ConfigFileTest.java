package dev.headgate.launch;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.URI;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConfigFileTest {
    private static final String SHARED = """
            # One file for every role.
            model: org/modèle
            max_body_size: 1 MB
            threads: 3
            prefill:
              - a:1
              - http://b:2
            decode: c:3
            context-length:
            """;

    @TempDir
    Path folder;

    private Settings read(Role role, String yaml, Charset charset) throws IOException {
        return read(role, Files.writeString(folder.resolve("a.yaml"), yaml, charset));
    }

    private static Settings read(Role role, Path file) {
        return Settings.parse(role, new String[] {"--config", file.toString()}, Map.of());
    }

    @Test
    void oneFileServesEveryRole() throws IOException {
        Settings router = read(Role.ROUTER, SHARED, UTF_8);

        assertThat(router.get(Flags.MAX_BODY_SIZE)).isEqualTo(1_000_000);
        assertThat(router.get(Flags.PREFILL)).map(URI::toString).containsExactly("http://a:1", "http://b:2");
        assertThat(router.get(Flags.DECODE)).map(URI::toString).containsExactly("http://c:3");
        assertThat(router.get(Flags.CONTEXT_LENGTH)).isEmpty();
        assertThat(read(Role.PREFILL, SHARED, UTF_8).get(Flags.THREADS)).isEqualTo(3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
    void aFileSavedOnWindowsReadsTheSame(Charset charset) throws IOException {
        Settings settings = read(Role.ROUTER, "\uFEFF" + SHARED.replace("\n", "\r\n"), charset);

        assertThat(settings.get(Flags.MODEL_PATH)).isEqualTo("org/modèle");
        assertThat(settings.get(Flags.PREFILL)).hasSize(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"1.10", "no", "007", "1e3", "1_000", "2024-01-02"})
    void valuesAreTakenAsWrittenAndNotAsYamlTypesThem(String name) throws IOException {
        assertThat(read(Role.ROUTER, "served-model-name: " + name, UTF_8).get(Flags.SERVED_MODEL_NAME))
                .contains(name);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "# nothing yet\n", "---\n", "{}"})
    void aFileWithoutSettingsLeavesTheDefaults(String yaml) throws IOException {
        Settings settings = read(Role.ROUTER, yaml, UTF_8);

        assertThat(settings.get(Flags.PORT)).isEqualTo(30000);
        assertThat(settings.warnings()).singleElement().asString().endsWith("a.yaml has no settings");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            host: a;prot: 1                  | a.yaml line 2: unknown key 'prot'; did you mean port?
            modelPath: a                     | did you mean model-path?
            router:;  port: 1                | line 1: unknown key 'router'
            port: 1;port: 2                  | line 2: port is already set on line 1
            model: a;model_path: b           | line 2: model-path is already set on line 1
            port: 1;---;port: 2              | line 3: port is already set on line 1
            host: a;port: http               | a.yaml line 2): expected a whole number
            port: [1, 2]                     | line 1: port takes one plain value
            decode: [{url: a}]               | line 1: decode takes a list of plain values
            host: &h a;served-model-name: *h | line 2: YAML aliases are not supported
            port:1                           | line 1: expected lines of 'key: value'
            - port: 1                        | line 1: expected lines of 'key: value'
            host: a;  port: 1                | line 2: not valid YAML
            decode: [a:1                     | not valid YAML
            """)
    void aMistakeNamesItsLine(String lines, String explanation) {
        assertThatThrownBy(() -> read(Role.ROUTER, lines.replace(';', '\n'), UTF_8))
                .isInstanceOf(StartupException.class)
                .hasMessageContaining(explanation)
                .hasMessageNotContaining("\n");
    }

    @ParameterizedTest
    @ValueSource(strings = {"\r", "  \n", " # why\n", "\n  \n\r\n"})
    void anyEditorsLineEndsReadTheSame(String end) throws IOException {
        Settings settings = read(Role.ROUTER, SHARED.strip().replace("\n", end), UTF_8);

        assertThat(settings.get(Flags.MODEL_PATH)).isEqualTo("org/modèle");
        assertThat(settings.get(Flags.PREFILL)).hasSize(2);
    }

    @Test
    void noBreakSpacesFromAWebPageCountAsSpaces() throws IOException {
        assertThat(read(Role.ROUTER, SHARED.replace(' ', '\u00A0'), UTF_8).get(Flags.PREFILL))
                .hasSize(2);
    }

    @Test
    void aFileThatCannotBeReadSaysWhy() {
        assertThatThrownBy(() -> read(Role.ROUTER, folder.resolve("b.yaml")))
                .hasMessageEndingWith("b.yaml does not exist");
        assertThatThrownBy(() -> read(Role.ROUTER, folder)).hasMessageStartingWith("cannot read the config file");
        assertThatThrownBy(() -> read(Role.ROUTER, SHARED, ISO_8859_1)).hasMessageEndingWith("save it as UTF-8");
        assertThatThrownBy(() -> read(Role.ROUTER, "#".repeat(2 << 20), UTF_8))
                .hasMessageEndingWith("larger than 1 MiB");
    }
}
