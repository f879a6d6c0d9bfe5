package dev.headgate.launch;

import static java.util.Objects.requireNonNull;

import java.net.URI;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The checked settings of one command. A flag beats a variable, which beats the config file, then the default. */
public final class Settings {
    private static final String CONFIG_VARIABLE = "HEADGATE_CONFIG";

    private final Command command;
    private final Map<Setting<?>, Given> given;
    private final Map<Setting<?>, Object> values = new HashMap<>();

    private Settings(Command command, Map<Setting<?>, Given> given) {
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
    }

    private void requireKeyOfNoTenant(Setting<Optional<String>> setting) {
        Given key = given.get(setting);
        for (TenantConfig tenant : get(Flags.TENANTS)) {
            if (key != null && tenant.keys().contains(key.text())) {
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
        Map<Setting<?>, Given> given = new HashMap<>();
        arguments
                .configFile()
                .or(() -> variable(environment, CONFIG_VARIABLE).map(Given::text))
                .ifPresent(file -> given.putAll(ConfigFile.read(Path.of(file))));
        for (Setting<?> setting : Flags.of(command)) {
            setting.variables().stream()
                    .flatMap(name -> variable(environment, name).stream())
                    .findFirst()
                    .ifPresent(text -> given.put(setting, text));
        }
        given.putAll(arguments.given());
        given.keySet().removeIf(setting -> !setting.takenBy(command));
        return new Settings(command, given);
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
