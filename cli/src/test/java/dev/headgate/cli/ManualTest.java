package dev.headgate.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.launch.Command;
import dev.headgate.launch.FlagGroup;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Role;
import dev.headgate.launch.Setting;
import dev.headgate.launch.Settings;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Holds docs/configuration.md and the built-in help to the flags that exist. */
class ManualTest {
    private final String manual = Files.readString(Checkout.ROOT.resolve("docs/configuration.md"));

    ManualTest() throws IOException {}

    private static String output(int expectedStatus, String... args) throws InterruptedException {
        StringWriter text = new StringWriter();
        PrintWriter writer = new PrintWriter(text);
        assertThat(Main.run(args, writer, writer)).isEqualTo(expectedStatus);
        return text.toString();
    }

    private static List<String> matches(String regex, String text) {
        return Pattern.compile(regex)
                .matcher(text)
                .results()
                .map(match -> match.group(1))
                .toList();
    }

    @Test
    void theTablesHaveARowForEveryFlagAndNoOther() {
        List<String> flags = Flags.all().stream()
                .filter(setting -> !setting.hidden())
                .map(Setting::flag)
                .toList();

        assertThat(matches("(?m)^\\| `(--[a-z-]+)", manual)).containsExactlyInAnyOrderElementsOf(flags);
    }

    @Test
    void theTablesHaveTheGroupsOfTheHelp() {
        List<String> expected = new ArrayList<>();
        for (FlagGroup group : FlagGroup.values()) {
            expected.add(group.heading());
            Flags.all().stream()
                    .filter(setting -> !setting.hidden() && setting.group() == group)
                    .forEach(setting -> expected.add(setting.flag()));
        }

        assertThat(matches("(?m)((?<=^### ).*|(?<=^\\| `)--[a-z-]+)", manual)).isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(strings = {"bench", "bench overload", "bench trace"})
    void aBenchmarkListsItsFlagsUnderHeadings(String command) throws InterruptedException {
        String help = output(0, (command + " --help").split(" "));

        assertThat(matches("(?m)^ {0,6}(\\w+:$|--url|--timeout|--(?:first-)?seed\\b|--json)", help))
                .map(line -> line.replace("first-", ""))
                .containsExactly("Server:", "--url", "--timeout", "Workload:", "--seed", "Output:", "--json");
    }

    @Test
    void theTablesGiveTheRealDefaults() {
        for (Setting<?> setting : Flags.all()) {
            if (!setting.hidden()) {
                assertThat(matches("(?m)^\\| `" + setting.flag() + "`[^|]*\\|([^|]*)", manual))
                        .singleElement()
                        .asString()
                        .contains(setting.defaultText(Command.SERVE));
            }
        }
    }

    @Test
    void theSampleConfigFileIsValid(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(
                folder.resolve("a.yaml"),
                matches("(?s)```yaml\n(.*?)```", manual).getFirst());

        Settings router = Settings.parse(Role.ROUTER, new String[] {"--config", file.toString()}, Map.of());

        assertThat(router.get(Flags.DECODE)).hasSize(2);
    }

    @Test
    void helpListsEveryCommand() throws InterruptedException {
        assertThat(matches("(?m)^  (\\w+)", output(0, "--help")))
                .containsExactly("serve", "router", "prefill", "decode", "plan", "doctor", "explain", "bench");
    }

    @Test
    void aMisspeltCommandNamesTheNearest() throws InterruptedException {
        assertThat(output(2, "server")).isEqualTo("headgate: unknown command 'server'; did you mean serve?\n");
    }
}
