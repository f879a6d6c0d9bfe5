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
record Arguments(
        Map<Setting<?>, Given> given,
        Optional<String> configFile,
        List<String> warnings,
        boolean wantsHelp,
        boolean wantsVersion) {
    private static final String CONFIG = "config";
    private static final int HELP_WIDTH = 110;
    private static final int HELP_FLAG_WIDTH = 48;

    static Arguments parse(Command command, String[] args) {
        ParseResult parsed;
        try {
            parsed = commandLine(command).parseArgs(withListsJoined(respelled(args)));
        } catch (ParameterException e) {
            throw new StartupException(requireNonNullElse(e.getMessage(), "invalid command line"), e);
        }
        if (!parsed.unmatched().isEmpty() && !parsed.isUsageHelpRequested()) {
            throw new StartupException(explainUnmatched(command, parsed.unmatched(), List.of(args)));
        }
        Map<Setting<?>, Given> given = new HashMap<>();
        List<String> warnings = new ArrayList<>();
        for (Setting<?> setting : withFlags(command)) {
            if (parsed.hasMatchedOption(setting.flag())) {
                List<String> values = parsed.matchedOption(setting.flag()).stringValues();
                String text = setting.type()
                        .shape()
                        .separator()
                        .map(separator -> String.join(separator, values))
                        .orElseGet(() -> setting.type().holdsSecrets()
                                ? only(setting.flag(), values)
                                : last(setting.flag(), values, warnings));
                given.put(setting, new Given(text, "the command line"));
            }
        }
        Optional<String> configFile = Optional.ofNullable(parsed.matchedOption("--" + CONFIG))
                .map(option -> only("--" + CONFIG, option.stringValues()));
        return new Arguments(
                given, configFile, warnings, parsed.isUsageHelpRequested(), parsed.isVersionHelpRequested());
    }

    /** For a secret, or a file that may hold some: dropping one would lock clients out, or leave the server open. */
    private static String only(String flag, List<String> values) {
        if (values.stream().distinct().count() > 1) {
            throw new StartupException(flag + " is given more than once, but takes one value");
        }
        return values.getFirst();
    }

    /** So that a wrapper script's flags can be overridden. */
    private static String last(String flag, List<String> values, List<String> warnings) {
        if (values.stream().distinct().count() > 1) {
            warnings.add(flag + " is given more than once; using the last value, " + values.getLast());
        }
        return values.getLast();
    }

    /** Takes vLLM's forms: the model before the flags, {@code -tp}, and underscores for dashes. */
    private static List<String> respelled(String[] args) {
        List<String> respelled = new ArrayList<>();
        if (args.length > 0 && !args[0].startsWith("-")) {
            respelled.add(Flags.MODEL_PATH.flag());
        }
        for (String argument : args) {
            String flag = argument.split("=", 2)[0];
            Optional<Setting<?>> setting = flag.equals("-tp") ? Optional.of(Flags.TP_SIZE) : settingOf(flag);
            respelled.add(
                    flag.equals("-tp") || flag.contains("_")
                            ? setting.map(known -> known.flag() + argument.substring(flag.length()))
                                    .orElse(argument)
                            : argument);
        }
        return respelled;
    }

    private static Optional<Setting<?>> settingOf(String flag) {
        return flag.startsWith("--") ? Flags.named(flag.substring("--".length())) : Optional.empty();
    }

    /**
     * Makes {@code --worker-urls a b} one value. Picocli's own lists would swallow a mistyped flag after them. Keys are
     * not joined, since a stray word would become one.
     */
    private static String[] withListsJoined(List<String> args) {
        List<String> joined = new ArrayList<>();
        for (String argument : args) {
            Optional<String> separator = joined.size() >= 2
                            && !argument.startsWith("-")
                            && !joined.getLast().startsWith("-")
                    ? settingOf(joined.get(joined.size() - 2))
                            .filter(setting -> !setting.type().holdsSecrets())
                            .flatMap(setting -> setting.type().shape().separator())
                    : Optional.empty();
            joined.add(separator.isPresent() ? joined.removeLast() + separator.get() + argument : argument);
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
                .customSynopsis(spec.name() + " [MODEL] [flags]")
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

    /** Names every unknown flag at once, since a command line from another server has several. */
    private static String explainUnmatched(Command command, List<String> unmatched, List<String> args) {
        String first = unmatched.getFirst();
        if (first.startsWith("-")) {
            return unmatched.stream()
                    .filter(argument -> argument.equals(first) || argument.matches("(?s)--?[a-z].*"))
                    .map(argument -> explainUnknown(command, argument))
                    .distinct()
                    .collect(joining(". "));
        }
        boolean mayBeSecret = args.subList(0, args.lastIndexOf(first)).reversed().stream()
                .filter(argument -> argument.startsWith("--"))
                .findFirst()
                .flatMap(flag -> settingOf(flag.split("=", 2)[0]))
                .filter(setting -> setting.type().holdsSecrets())
                .isPresent();
        return mayBeSecret
                ? "unexpected argument after a key; a key has no spaces, and each further one needs its own --api-key"
                : "unexpected argument '" + first + "'; settings are flags, as in --model-path " + first;
    }

    private static String explainUnknown(Command command, String argument) {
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
