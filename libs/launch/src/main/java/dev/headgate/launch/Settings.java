package dev.headgate.launch;

import static java.util.Objects.requireNonNull;

import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The checked settings of one command. A flag beats a variable, which beats the config file, then the default. */
public final class Settings {
    private static final String CONFIG_VARIABLE = "HEADGATE_CONFIG";
    private static final Given ABSENT = new Given("", "the default");

    /** Where the settings came from, so that they can be read again. */
    private record Sources(
            Arguments arguments, Map<String, String> environment, Optional<Path> file, Map<Setting<?>, Given> inFile) {}

    private final Command command;
    private final Sources sources;
    private final Map<Setting<?>, Given> given;
    private final Map<Setting<?>, Object> values = new HashMap<>();
    private final List<String> warnings = new ArrayList<>();

    private Settings(Command command, Sources sources, Map<Setting<?>, Given> given) {
        this.sources = sources;
        this.command = command;
        this.given = given;
        for (Setting<?> setting : Flags.of(command)) {
            Given text = given.get(setting);
            values.put(setting, text == null ? setting.defaultValue(command) : setting.parse(text));
        }
        if (Flags.TENANTS.takenBy(command)) {
            requireKeyOfNoTenant(Flags.API_KEY);
            requireKeyOfNoTenant(Flags.ADMIN_KEY);
        }
        List<String> names = all(Flags.SERVED_MODEL_NAME);
        if (names.size() > 1) {
            Map<String, String> aliases = new LinkedHashMap<>(get(Flags.MODEL_ALIAS));
            names.stream().skip(1).forEach(name -> aliases.putIfAbsent(name, names.getFirst()));
            values.put(Flags.MODEL_ALIAS, Collections.unmodifiableMap(aliases));
        }
    }

    private void requireKeyOfNoTenant(Setting<Optional<String>> setting) {
        Given key = given.get(setting);
        for (TenantConfig tenant : get(Flags.TENANTS)) {
            if (key != null && !Collections.disjoint(tenant.keys(), key.lines())) {
                throw new StartupException(setting.flag() + " (from " + key.origin() + ") is also a key of " + tenant
                        + "; a key can have only one owner");
            }
        }
    }

    /** @throws StartupException naming the first wrong setting and where it came from */
    public static Settings parse(Role role, String[] args, Map<String, String> environment) {
        return parse(role.command(), args, environment);
    }

    /** @throws StartupException naming the first wrong setting and where it came from */
    public static Settings parse(Command command, String[] args, Map<String, String> environment) {
        return resolve(command, Arguments.parse(command, args), environment);
    }

    static Settings resolve(Command command, Arguments arguments, Map<String, String> environment) {
        List<String> warnings = new ArrayList<>(arguments.warnings());
        Optional<Path> file = arguments
                .configFile()
                .or(() -> variable(environment, CONFIG_VARIABLE).map(Given::text))
                .map(name -> Path.of(ValueType.expandHome(name)));
        Map<Setting<?>, Given> inFile = file.map(ConfigFile::read).orElse(Map.of());
        if (file.isPresent() && inFile.isEmpty()) {
            warnings.add("the config file " + file.get() + " has no settings");
        }
        Map<Setting<?>, Given> given = new HashMap<>(inFile);
        for (Setting<?> setting : Flags.of(command)) {
            List<Given> texts = setting.variables().stream()
                    .flatMap(name -> variable(environment, name).stream())
                    .toList();
            for (Given text : texts) {
                given.put(setting, texts.getFirst());
                if (!text.text().equals(texts.getFirst().text())) {
                    warnings.add(text.origin() + " has no effect beside "
                            + texts.getFirst().origin());
                }
            }
        }
        given.putAll(arguments.given());
        given.keySet().removeIf(setting -> !setting.takenBy(command));
        var settings = new Settings(command, new Sources(arguments, environment, file, inFile), given);
        settings.warnings.addAll(warnings);
        settings.warnings.addAll(IdleSettings.among(command, settings, environment));
        return settings;
    }

    /** From the same command line, and the config file as it is now. */
    Settings reread(Map<String, String> environment) {
        return resolve(command, sources.arguments(), environment);
    }

    /** These settings, but for those that are taken from {@code other}. */
    Settings with(List<Setting<?>> taken, Settings other) {
        Map<Setting<?>, Given> merged = new HashMap<>(other.given);
        merged.keySet().retainAll(taken);
        given.forEach((setting, text) -> {
            if (!taken.contains(setting)) {
                merged.put(setting, text);
            }
        });
        return new Settings(command, sources, merged);
    }

    Optional<Path> configFile() {
        return sources.file();
    }

    Map<String, String> environment() {
        return sources.environment();
    }

    /** Empty if it is not given. */
    String text(Setting<?> setting) {
        return given.getOrDefault(setting, ABSENT).text();
    }

    String textInFile(Setting<?> setting) {
        return sources.inFile().getOrDefault(setting, ABSENT).text();
    }

    String origin(Setting<?> setting) {
        return given.getOrDefault(setting, ABSENT).origin();
    }

    boolean hasKeys() {
        return isGiven(Flags.API_KEY)
                || isGiven(Flags.ADMIN_KEY)
                || !get(Flags.TENANTS).isEmpty();
    }

    /** An empty variable counts as unset, which is what a template that had nothing to fill in leaves behind. */
    private static Optional<Given> variable(Map<String, String> environment, String name) {
        return Optional.ofNullable(environment.get(name))
                .filter(text -> !text.isBlank())
                .map(text -> new Given(text, name));
    }

    /** @throws IllegalArgumentException if this command does not take the setting */
    @SuppressWarnings("unchecked") // The constructor stores each value under the setting that produced it.
    public <T> T get(Setting<T> setting) {
        Object value = values.get(setting);
        if (value == null) {
            throw new IllegalArgumentException(setting + " is not a setting of " + command.label());
        }
        return (T) value;
    }

    /** Every value of a setting that may be repeated, of which {@link #get} gives the first. */
    public List<String> all(Setting<Optional<String>> setting) {
        return Optional.ofNullable(given.get(setting)).map(Given::lines).orElse(List.of());
    }

    /** What was given, but does not take effect. */
    public List<String> warnings() {
        return List.copyOf(warnings);
    }

    /** Whether any source gave it, even with an empty list. */
    public boolean isGiven(Setting<?> setting) {
        return given.containsKey(setting);
    }

    /** The workers that a setting lists, with their models and bootstrap ports. */
    public List<WorkerAddress> workers(Setting<List<URI>> setting) {
        return get(setting).isEmpty()
                ? List.of()
                : WorkerAddress.parseAll(requireNonNull(given.get(setting)).text(), WorkerUrl::parseBase, true);
    }

    /**
     * The environment in which a child process of this role sees these settings: {@code inherited}, with every
     * setting's variable replaced. The child reads no config file, so an edit cannot reach only those that restart.
     */
    public Map<String, String> environmentFor(Role role, Map<String, String> inherited) {
        Map<String, String> environment = new HashMap<>(inherited);
        environment.remove(CONFIG_VARIABLE);
        Flags.all().forEach(setting -> setting.variables().forEach(environment::remove));
        given.forEach((setting, text) -> {
            if (setting.takenBy(role.command())) {
                environment.put(setting.variable(), text.text());
            }
        });
        return environment;
    }
}
