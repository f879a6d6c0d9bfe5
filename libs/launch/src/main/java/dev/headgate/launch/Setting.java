package dev.headgate.launch;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Function;

/** One setting: a flag, a {@code HEADGATE_} variable and a key of the config file. All are in {@link Flags}. */
public final class Setting<T> {
    private final FlagGroup group;
    private final List<String> names;
    private final ValueType<T> type;
    private final Set<Command> commands;
    private final String help;
    private final boolean hidden;
    private final Function<Command, T> defaultValue;
    private final Function<Command, String> defaultText;

    private Setting(Builder<T> builder, Function<Command, T> defaultValue, Function<Command, String> defaultText) {
        this.group = builder.group;
        this.names = List.copyOf(builder.names);
        this.type = builder.type;
        this.commands = builder.commands;
        this.help = builder.help;
        this.hidden = builder.hidden;
        this.defaultValue = defaultValue;
        this.defaultText = defaultText;
    }

    /** The key in the config file, such as {@code model-path}. */
    public String name() {
        return names.getFirst();
    }

    /** Such as {@code --model-path}. */
    public String flag() {
        return "--" + name();
    }

    /** Such as {@code HEADGATE_MODEL_PATH}. */
    public String variable() {
        return variableOf(name());
    }

    public FlagGroup group() {
        return group;
    }

    public String help() {
        return help;
    }

    /** Whether {@code --help} leaves it out: it is for Headgate's own use, or has no flag. */
    public boolean hidden() {
        return hidden;
    }

    public boolean takenBy(Command command) {
        return commands.contains(command);
    }

    /** The default in words, for {@code --help}. */
    public String defaultText(Command command) {
        return defaultText.apply(command);
    }

    @Override
    public String toString() {
        return flag();
    }

    /** The name, then its aliases. */
    List<String> names() {
        return names;
    }

    List<String> variables() {
        return names.stream().map(Setting::variableOf).toList();
    }

    ValueType<T> type() {
        return type;
    }

    T defaultValue(Command command) {
        return defaultValue.apply(command);
    }

    T parse(Given given) {
        String quoted = type.holdsSecrets() ? "" : " '" + given.text() + "'";
        String problem = "invalid " + flag() + quoted + " (from " + given.origin() + "): ";
        if (given.text().isEmpty() && type.shape() != ValueType.Shape.LIST) {
            throw new StartupException(problem + "expected a value");
        }
        try {
            if (type.shape().repeats()) {
                return given.lines().stream().map(type.parser()).toList().getFirst();
            }
            return type.parser().apply(given.text());
        } catch (IllegalArgumentException e) {
            throw new StartupException(problem + requireNonNull(e.getMessage()), e);
        }
    }

    static String variableOf(String name) {
        return "HEADGATE_" + name.toUpperCase(Locale.ROOT).replace('-', '_');
    }

    static <T> Builder<T> define(FlagGroup group, String name, ValueType<T> type, Set<Command> commands, String help) {
        return new Builder<>(group, name, type, commands, help);
    }

    /** A definition ends by stating its default. */
    static final class Builder<T> {
        private final FlagGroup group;
        private final List<String> names = new ArrayList<>();
        private final ValueType<T> type;
        private final Set<Command> commands;
        private final String help;
        private boolean hidden;

        private Builder(FlagGroup group, String name, ValueType<T> type, Set<Command> commands, String help) {
            this.group = group;
            this.names.add(name);
            this.type = type;
            this.commands = commands;
            this.help = help;
        }

        Builder<T> alias(String alias) {
            names.add(alias);
            return this;
        }

        Builder<T> hidden() {
            hidden = true;
            return this;
        }

        /** The default as a user would type it. */
        Setting<T> byDefault(String text) {
            return byDefault(_ -> text);
        }

        Setting<T> byDefault(Function<Command, String> text) {
            return new Setting<>(this, text.andThen(type.parser()), text);
        }

        /** A default that cannot be typed, and the words that describe it. */
        Setting<T> byDefault(T value, String description) {
            return new Setting<>(this, _ -> value, _ -> description);
        }

        /** A default that is only known on the machine that runs the process. */
        Setting<T> computedBy(Function<Command, T> value, String description) {
            return new Setting<>(this, value, _ -> description);
        }
    }
}
