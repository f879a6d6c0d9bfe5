package dev.headgate.launch;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;

/** A command line, split into the text given for each setting. */
record Arguments(Map<Setting<?>, Given> given, Optional<String> configFile, boolean wantsHelp, boolean wantsVersion) {
    private static final String CONFIG = "config";
    private static final int HELP_WIDTH = 110;
    private static final int HELP_FLAG_WIDTH = 48;

    static Arguments parse(Command command, String[] args) {
        ParseResult parsed;
        try {
            parsed = commandLine(command).parseArgs(withListsJoined(args));
        } catch (ParameterException e) {
            throw new StartupException(requireNonNullElse(e.getMessage(), "invalid command line"), e);
        }
        if (!parsed.unmatched().isEmpty() && !parsed.isUsageHelpRequested()) {
            throw new StartupException(
                    explainUnknown(command, parsed.unmatched().getFirst()));
        }
        Map<Setting<?>, Given> given = new HashMap<>();
        for (Setting<?> setting : withFlags(command)) {
            if (parsed.hasMatchedOption(setting.flag())) {
                List<String> values = parsed.matchedOption(setting.flag()).stringValues();
                // The last of a repeated flag wins, so that a wrapper script's flags can be overridden.
                String text =
                        setting.type().shape() == ValueType.Shape.LIST ? String.join(",", values) : values.getLast();
                given.put(setting, new Given(text, "the command line"));
            }
        }
        Optional<String> configFile = Optional.ofNullable(parsed.matchedOption("--" + CONFIG))
                .map(option -> option.stringValues().getLast());
        return new Arguments(given, configFile, parsed.isUsageHelpRequested(), parsed.isVersionHelpRequested());
    }

    /** Makes {@code --worker-urls a b} one value. Picocli's own lists would swallow a mistyped flag after them. */
    private static String[] withListsJoined(String[] args) {
        List<String> joined = new ArrayList<>();
        for (String argument : args) {
            boolean continuesList = joined.size() >= 2
                    && !argument.startsWith("-")
                    && !joined.getLast().startsWith("-")
                    && Flags.named(joined.get(joined.size() - 2).replaceFirst("^--", ""))
                            .filter(setting -> setting.type().shape() == ValueType.Shape.LIST)
                            .isPresent();
            joined.add(continuesList ? joined.removeLast() + "," + argument : argument);
        }
        return joined.toArray(String[]::new);
    }

    static String usage(Command command) {
        CommandLine line = commandLine(command);
        GroupedHelp.install(
                line,
                Arrays.stream(FlagGroup.values()).map(FlagGroup::heading).toList(),
                option -> groupOf(option).heading());
        return line.getUsageMessage();
    }

    private static FlagGroup groupOf(OptionSpec option) {
        return Flags.named(option.longestName().substring("--".length()))
                .map(Setting::group)
                .orElse(FlagGroup.GENERAL);
    }

    private static List<Setting<?>> withFlags(Command command) {
        return Flags.of(command).stream()
                .filter(setting -> setting.type().shape() != ValueType.Shape.TENANTS)
                .toList();
    }

    private static CommandLine commandLine(Command command) {
        CommandSpec spec = CommandSpec.create().name("headgate " + command.label());
        spec.usageMessage()
                .customSynopsis(spec.name() + " [flags]")
                .description(command.summary())
                .sortOptions(false)
                .width(HELP_WIDTH)
                .longOptionsMaxWidth(HELP_FLAG_WIDTH)
                .footer(
                        "",
                        "A flag can also be a variable (HEADGATE_MODEL_PATH) or a key of the config file (model-path).");
        for (Setting<?> setting : withFlags(command)) {
            spec.addOption(option(setting, command));
        }
        spec.addOption(OptionSpec.builder("--" + CONFIG)
                .type(String.class)
                .paramLabel("FILE")
                .description("A YAML file of settings.")
                .build());
        spec.addOption(OptionSpec.builder("-h", "--help")
                .usageHelp(true)
                .description("Show this help.")
                .build());
        spec.addOption(OptionSpec.builder("--version")
                .versionHelp(true)
                .description("Show the version.")
                .build());
        return new CommandLine(spec)
                .setExpandAtFiles(false)
                .setInterpolateVariables(false)
                .setPosixClusteredShortOptionsAllowed(false)
                .setOverwrittenOptionsAllowed(true)
                .setUnmatchedArgumentsAllowed(true);
    }

    private static OptionSpec option(Setting<?> setting, Command command) {
        OptionSpec.Builder option = OptionSpec.builder(
                        setting.names().stream().map(name -> "--" + name).toArray(String[]::new))
                .type(String.class)
                .paramLabel(setting.type().label())
                .hidden(setting.hidden())
                .description(setting.help() + " Default: " + setting.defaultText(command) + ".");
        if (setting.type().shape() == ValueType.Shape.SWITCH) {
            option.arity("0..1").fallbackValue("true");
        }
        return option.build();
    }

    private static String explainUnknown(Command command, String argument) {
        if (!argument.startsWith("-")) {
            return "unexpected argument '" + argument + "'; settings are flags, as in --model-path " + argument;
        }
        String flag = argument.split("=", 2)[0];
        String name = flag.replaceFirst("^-+", "");
        if (name.equals(Flags.TENANTS.name())) {
            return "tenants are a section of the config file, not a flag; name the file with --config";
        }
        Optional<Setting<?>> elsewhere = Flags.named(name).filter(setting -> !setting.takenBy(command));
        if (elsewhere.isPresent()) {
            String takers = Arrays.stream(Command.values())
                    .filter(elsewhere.get()::takenBy)
                    .map(Command::label)
                    .collect(joining(", "));
            return flag + " is not a flag of " + command.label() + ", only of " + takers;
        }
        Optional<String> advice = ForeignFlags.advice(name);
        if (advice.isPresent()) {
            return flag + " is not a flag of Headgate: " + advice.get();
        }
        List<String> known = new ArrayList<>(List.of(CONFIG, "help", "version"));
        Flags.of(command).stream()
                .filter(setting -> !setting.hidden())
                .forEach(setting -> known.addAll(setting.names()));
        String hint = Spelling.hint(name, known, "--");
        return "unknown flag " + flag + (hint.isEmpty() ? "; --help lists the flags" : hint);
    }
}
