package dev.headgate.launch;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class HelpTest {
    private static final Pattern HEADING_OR_FLAG = Pattern.compile("(?m)^\\w[\\w ]*:$|^(?: {6}| {2}-h, )--.*");

    /** The headings, and the setting or flag that begins each entry. */
    private static List<String> outline(Command command) {
        return HEADING_OR_FLAG
                .matcher(Arguments.usage(command))
                .results()
                .map(line -> line.group().replaceFirst("^ +(?:-h, )?--([a-z-]+).*", "$1"))
                .map(name -> Flags.named(name).map(Setting::name).orElse(name))
                .toList();
    }

    @ParameterizedTest
    @EnumSource
    void everyVisibleFlagIsListedOnceUnderItsHeading(Command command) {
        List<String> expected = new ArrayList<>();
        for (FlagGroup group : FlagGroup.values()) {
            List<String> names = Flags.of(command).stream()
                    .filter(setting -> !setting.hidden() && setting.group() == group)
                    .map(Setting::name)
                    .toList();
            if (!names.isEmpty() || group == FlagGroup.GENERAL) {
                expected.add(group.heading() + ":");
                expected.addAll(names);
            }
        }
        expected.addAll(List.of("config", "help", "version"));

        assertThat(outline(command)).isEqualTo(expected);
    }

    @Test
    void aCommandHasNoHeadingForFlagsThatItLacks() {
        assertThat(outline(Command.ROUTER)).contains("Keys and TLS:").doesNotContain("Devices:", "KV cache:");
    }

    @Test
    void theFlagsAreDeclaredInTheOrderOfTheHelp() {
        assertThat(Flags.all().stream().map(Setting::group).toList()).isSorted();
    }
}
