package dev.headgate.launch;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LiveSettingsTest {
    private final List<String> log = new ArrayList<>();
    private final List<Settings> changes = new ArrayList<>();

    @TempDir
    Path folder;

    private Path file() {
        return folder.resolve("headgate.yaml");
    }

    private LiveSettings start(String text, Map<String, String> environment) throws IOException {
        Files.writeString(file(), text);
        var live = new LiveSettings(
                Settings.parse(Command.SERVE, new String[] {"--config=" + file()}, environment), log::add, log::add);
        live.onChange(changes::add);
        settle(live);
        assertThat(log).isEmpty();
        return live;
    }

    private static void settle(LiveSettings live) {
        for (int i = 0; i < 3; i++) {
            live.poll();
        }
    }

    @Test
    void followsAnEditARenameAndKubernetesSwapOfALink() throws IOException {
        Files.createSymbolicLink(folder.resolve("..data"), Files.createDirectory(folder.resolve("v1")));
        Files.createSymbolicLink(file(), Path.of("..data/headgate.yaml"));
        LiveSettings live = start("api-key: k0", Map.of());

        Files.writeString(file(), "api-key: k1");
        settle(live);
        Path next = Files.createDirectory(folder.resolve("v2"));
        Files.writeString(next.resolve("headgate.yaml"), "api-key: k2");
        Files.move(Files.createSymbolicLink(folder.resolve("..tmp"), next), folder.resolve("..data"), ATOMIC_MOVE);
        settle(live);
        Files.move(Files.writeString(folder.resolve("new"), "api-key: k3"), file(), ATOMIC_MOVE);
        settle(live);

        assertThat(changes).flatMap(settings -> settings.all(Flags.API_KEY)).containsExactly("k1", "k2", "k3");
        assertThat(log).hasSize(3).containsOnly("Reloaded api-key");
    }

    @Test
    void aDeletedFileChangesNothingAndSaysSo() throws IOException {
        LiveSettings live = start("api-key: old", Map.of());

        Files.delete(file());
        settle(live);

        assertThat(changes).isEmpty();
        assertThat(log).singleElement().asString().contains("does not exist");
    }

    @Test
    void aFileThatIsStillBeingWrittenIsNotLoaded() throws IOException {
        LiveSettings live = start("api-key: old", Map.of());

        Files.writeString(file(), "api-key: n");
        live.poll();
        Files.writeString(file(), "api-key: new");
        settle(live);

        assertThat(changes).flatMap(settings -> settings.all(Flags.API_KEY)).containsExactly("new");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            api-key: hush;tenants: [{name: a}]             | line 2: this tenant has no key
            api-key: hush;tenants: [{name: a, key: hush}]  | only one owner
            api-key: hush;port: many                       | invalid --port
            api-kye: hush                                  | unknown key
            ''                                             | no key would be left
            tenants: []                                    | no key would be left
            """)
    void aBadFileKeepsTheOldSettingsAndSaysWhyOnce(String lines, String reason) throws IOException {
        LiveSettings live = start("api-key: old", Map.of());

        Files.writeString(file(), lines.replace(';', '\n'));
        settle(live);

        assertThat(log)
                .singleElement()
                .asString()
                .startsWith("Keeping the old settings: ")
                .contains(reason)
                .doesNotContain("hush");
        assertThat(live.current().all(Flags.API_KEY)).containsExactly("old");
        Files.writeString(file(), "api-key: old");
        settle(live);
        assertThat(log.getLast()).startsWith("Reloaded the config file");
        assertThat(changes).isEmpty();
    }

    @Test
    void aHangUpReloadsAtOnceAndNamesWhatCannotChange() throws IOException {
        LiveSettings live = start("port: 1\napi-key: a\nadmin-key: b", Map.of("HEADGATE_ADMIN_KEY", "c"));

        Files.writeString(file(), "port: 2\nthreads: 3\napi-key: d\nadmin-key: e");
        live.reload();
        Files.delete(file());
        live.reload();

        assertThat(log)
                .containsExactly(
                        "Reloaded api-key",
                        "The change to admin-key has no effect, since it is set by HEADGATE_ADMIN_KEY",
                        "A restart is needed for the change to port, threads",
                        "Keeping the old settings: the config file " + file() + " does not exist");
        assertThat(live.current().get(Flags.PORT)).isEqualTo(1);
        assertThat(live.current().get(Flags.ADMIN_KEY)).contains("c");
    }

    @Test
    void serveTellsARouterThatRunsAndOneThatRestarts() throws IOException {
        LiveSettings serve = start("admin-key: gone", Map.of());
        Map<String, String> environment = serve.current().environmentFor(Role.ROUTER, Map.of());
        var router = new LiveSettings(Settings.parse(Role.ROUTER, new String[0], environment), log::add, log::add);
        Files.writeString(file(), "api-key: ['a&b=%+', c]\nprivate-metrics: true\ntenants: [{name: équipe, key: k}]");
        serve.reload();

        String message = LiveSettings.message(serve.current());
        router.receive(message);
        Settings restarted =
                Settings.parse(Role.ROUTER, new String[0], LiveSettings.environmentAfter(message, environment));

        assertThat(message).isASCII().hasLineCount(1);
        assertThat(List.of(router.current(), restarted)).allSatisfy(settings -> {
            assertThat(settings.all(Flags.API_KEY)).containsExactly("a&b=%+", "c");
            assertThat(settings.get(Flags.ADMIN_KEY)).isEmpty();
            assertThat(settings.get(Flags.PRIVATE_METRICS)).isTrue();
            assertThat(settings.get(Flags.TENANTS)).map(TenantConfig::name).containsExactly("équipe");
        });
    }
}
