package dev.headgate.launch;

import static java.util.stream.Collectors.joining;
import static picocli.CommandLine.Model.UsageMessageSpec.SECTION_KEY_OPTION_LIST;

import java.util.List;
import java.util.function.Function;
import picocli.CommandLine;
import picocli.CommandLine.Help;
import picocli.CommandLine.Model.OptionSpec;

/** Lists a command's flags under headings. Picocli's own groups would also change how a repeated flag is parsed. */
public final class GroupedHelp {
    private GroupedHelp() {}

    /** @param headings in their order; one without a visible flag is left out */
    public static void install(CommandLine line, List<String> headings, Function<OptionSpec, String> headingOf) {
        line.getHelpSectionMap()
                .put(
                        SECTION_KEY_OPTION_LIST,
                        help -> headings.stream()
                                .map(heading -> section(help, heading, headingOf))
                                .collect(joining()));
    }

    private static String section(Help help, String heading, Function<OptionSpec, String> headingOf) {
        List<OptionSpec> options = help.commandSpec().options().stream()
                .filter(option -> !option.hidden() && headingOf.apply(option).equals(heading))
                .toList();
        if (options.isEmpty()) {
            return "";
        }
        // The default layout is measured on all the flags, so every section has the same columns.
        return help.createHeading("%n%s:%n", heading)
                + help.optionListExcludingGroups(
                        options, help.createDefaultLayout(), null, help.parameterLabelRenderer());
    }
}
