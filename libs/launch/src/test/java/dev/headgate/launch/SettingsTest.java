package dev.headgate.launch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class SettingsTest {
    private static Settings parse(Command command, String line, Map<String, String> environment) {
        return Settings.parse(command, line.isEmpty() ? new String[0] : line.split(" "), environment);
    }

    @ParameterizedTest
    @CsvSource({"SERVE, 30000", "ROUTER, 30000", "PREFILL, 30001", "DECODE, 30002"})
    void servicesOnOneMachineDoNotShareADefaultPort(Command command, int port) {
        assertThat(parse(command, "", Map.of()).get(Flags.PORT)).isEqualTo(port);
    }

    @Test
    void flagBeatsVariableBeatsFileBeatsDefault(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("a.yaml"), "port: 1\nthreads: 1\nchunked-prefill-size: 1\n");
        Settings settings = parse(
                Command.DECODE,
                "--port 3",
                Map.of("HEADGATE_PORT", "2", "HEADGATE_THREADS", "2", "HEADGATE_CONFIG", file.toString()));

        assertThat(settings.get(Flags.PORT)).isEqualTo(3);
        assertThat(settings.get(Flags.THREADS)).isEqualTo(2);
        assertThat(settings.get(Flags.CHUNKED_PREFILL_SIZE)).contains(1);
        assertThat(settings.get(Flags.LOCAL_PREFILL_TOKENS)).isEqualTo(32);
        assertThat(settings.get(Flags.CONTEXT_LENGTH)).isEmpty();
    }

    @Test
    void valuesAreTyped() {
        Settings settings = parse(
                Command.SERVE,
                "--model=~/m --max-body-size 1.5MiB --kv-transport HTTP2 --mem-fraction-static .5 --port 1 --port 2",
                Map.of());

        assertThat(settings.get(Flags.MODEL_PATH)).isEqualTo(System.getProperty("user.home") + "/m");
        assertThat(settings.get(Flags.MAX_BODY_SIZE)).isEqualTo(3 << 19);
        assertThat(settings.get(Flags.KV_TRANSPORT)).isEqualTo(TransportKind.HTTP2);
        assertThat(settings.get(Flags.MEM_FRACTION_STATIC)).contains(0.5);
        assertThat(settings.get(Flags.PORT)).isEqualTo(2);
    }

    @Test
    void workerUrlsAreCollectedAndNormalised() {
        Settings settings = parse(
                Command.ROUTER,
                "--prefill A:1 --exit-with-parent --prefill http://b:2/",
                Map.of("HEADGATE_DECODE", "c:3, [::1]:4"));

        assertThat(settings.get(Flags.PREFILL)).map(URI::toString).containsExactly("http://a:1", "http://b:2");
        assertThat(settings.get(Flags.DECODE)).map(URI::toString).containsExactly("http://c:3", "http://[::1]:4");
        assertThat(settings.get(Flags.EXIT_WITH_PARENT)).isTrue();
    }

    @Test
    void theCommandLinesOfSglangsRouterAreTaken() {
        Settings settings = parse(
                Command.ROUTER,
                "--worker-urls http://a:8000 big=https://b/v1/ --pd-disaggregation --prefill http://p:30000 8998"
                        + " --prefill http://q:30000 none --decode http://d:30001 --model-alias x=big y=big",
                Map.of());

        assertThat(settings.workers(Flags.WORKER_URLS))
                .containsExactly(
                        new WorkerAddress(URI.create("http://a:8000"), null, null),
                        new WorkerAddress(URI.create("https://b:443"), "big", null));
        assertThat(settings.workers(Flags.PREFILL))
                .containsExactly(
                        new WorkerAddress(URI.create("http://p:30000"), null, 8998),
                        new WorkerAddress(URI.create("http://q:30000"), null, null));
        assertThat(settings.get(Flags.DECODE)).containsExactly(URI.create("http://d:30001"));
        assertThat(settings.get(Flags.PD_DISAGGREGATION)).isTrue();
        assertThat(settings.get(Flags.MODEL_ALIAS)).isEqualTo(Map.of("x", "big", "y", "big"));
    }

    @Test
    void emptyVariablesAndThoseOfOtherRolesAreIgnored() {
        Settings settings = parse(Command.ROUTER, "", Map.of("HEADGATE_PORT", "", "HEADGATE_THREADS", "many"));

        assertThat(settings.get(Flags.PORT)).isEqualTo(30000);
        assertThatIllegalArgumentException().isThrownBy(() -> settings.get(Flags.THREADS));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            SERVE  | --port 70000               | invalid --port '70000' (from the command line): expected a whole number from 1 to 65535
            SERVE  | --chunked-prefill-size -1  | of at least 1
            SERVE  | --context-length 3000000000 | from 1 to 2147483647
            SERVE  | --mem-fraction-static 80   | above 0 and at most 1
            SERVE  | --mem-fraction-static NaN  | above 0 and at most 1
            SERVE  | --max-body-size 16M        | such as 32MiB
            ROUTER | --worker-urls a:1 b:2 --prot 1 | did you mean --port
            ROUTER | --decode a:1 8998          | expected http://HOST:PORT
            ROUTER | --prefill a:1 99999        | from 1 to 65535
            ROUTER | --model-alias a            | expected ALIAS=MODEL
            SERVE  | --max-body-size 0          | above zero
            SERVE  | --device tpu               | expected one of auto, cpu, cuda
            SERVE  | --host=                    | expected a value
            SERVE  | --port                     | '--port'
            SERVE  | --prot 1                   | unknown flag --prot; did you mean --port?
            SERVE  | --modelpath=x              | unknown flag --modelpath; did you mean --model-path?
            SERVE  | --transport shm            | did you mean --kv-transport?
            SERVE  | --be-very-quiet            | unknown flag --be-very-quiet; --help lists the flags
            SERVE  | --port 1 org/model         | as in --model-path org/model
            SERVE  | --decode a:1               | --decode is not a flag of serve, only of router
            ROUTER | --threads 2                | --threads is not a flag of router, only of serve, prefill, decode
            ROUTER | --decode a                 | expected http://HOST:PORT
            ROUTER | --decode ftp://a:1         | expected http://HOST:PORT
            ROUTER | --queue-size 5             | use --ttft-deadline
            ROUTER | --cors-origins a.example   | origins such as https://
            ROUTER | --decode a:1/v1            | expected http://HOST:PORT
            ROUTER | --decode a:1 --decode A:1/ | http://a:1 is listed twice
            """)
    void aMistakeIsExplainedInOneLine(Command command, String line, String explanation) {
        assertThatThrownBy(() -> parse(command, line, Map.of()))
                .isInstanceOf(StartupException.class)
                .hasMessageContaining(explanation)
                .hasMessageNotContaining("\n");
    }

    @Test
    void aBadVariableIsNamed() {
        assertThatThrownBy(() -> parse(Command.DECODE, "", Map.of("HEADGATE_THREADS", "two")))
                .hasMessageStartingWith("invalid --threads 'two' (from HEADGATE_THREADS)");
    }

    @Test
    void aChildGetsTheSettingsOfItsRoleAndNoStaleOnes(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("a.yaml"), "threads: 3\ndecode: [a:1]\n");
        Map<String, String> inherited = Map.of(
                "HF_HOME", "/cache",
                "HEADGATE_MODEL", "overridden",
                "HEADGATE_PREFILL", "b:2",
                "HEADGATE_CONFIG", file.toString());
        Settings serve = parse(Command.SERVE, "--model m --served-model-name n", inherited);

        assertThat(serve.environmentFor(Role.PREFILL, inherited))
                .isEqualTo(Map.of("HF_HOME", "/cache", "HEADGATE_MODEL_PATH", "m", "HEADGATE_THREADS", "3"));
        assertThat(serve.environmentFor(Role.ROUTER, inherited))
                .isEqualTo(Map.of("HF_HOME", "/cache", "HEADGATE_MODEL_PATH", "m", "HEADGATE_SERVED_MODEL_NAME", "n"));
    }

    @ParameterizedTest
    @EnumSource
    void helpListsExactlyTheVisibleFlagsOfTheCommand(Command command) {
        String usage = Arguments.usage(command);

        assertThat(Flags.all())
                .allSatisfy(setting -> assertThat(
                                Stream.of("=", "[=", ", --").anyMatch(next -> usage.contains(setting.flag() + next)))
                        .isEqualTo(setting.takenBy(command) && !setting.hidden()));
    }
}
