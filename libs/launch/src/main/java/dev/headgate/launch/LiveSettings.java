package dev.headgate.launch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a router, or of {@code serve}, as the config file changes. A router under {@code serve} reads no
 * file: it is sent each change on its stdin.
 */
public final class LiveSettings {
    private static final List<Setting<?>> RELOADED =
            List.of(Flags.API_KEY, Flags.ADMIN_KEY, Flags.TENANTS, Flags.PRIVATE_METRICS);

    /** The content is polled, since no file event tells of a swapped link, or of a change on a network mount. */
    private static final Duration POLL = Duration.ofMillis(500);

    private final Settings started;
    private final Consumer<String> notices;
    private final Consumer<String> warnings;
    private final List<Consumer<Settings>> listeners = new CopyOnWriteArrayList<>();
    private volatile Settings current;
    private @Nullable String polledText;
    private @Nullable String loadedText;
    private boolean refused;

    public LiveSettings(Settings started, Consumer<String> notices, Consumer<String> warnings) {
        this.started = started;
        this.current = started;
        this.notices = notices;
        this.warnings = warnings;
    }

    /** Those of the start, with the latest keys and tenants. */
    public Settings current() {
        return current;
    }

    /** @param listener is called once {@link #current} has changed, and by one thread at a time */
    public void onChange(Consumer<Settings> listener) {
        listeners.add(listener);
    }

    /** Follows SIGHUP, the config file and {@code serve}, until the process ends. */
    public void follow() {
        var hangUps = new Semaphore(0);
        Signals.onHangUp(hangUps::release);
        ParentWatch.onMessage(this::receive);
        Thread.ofPlatform().daemon().name("config-watch").start(() -> {
            try {
                while (true) {
                    if (hangUps.tryAcquire(POLL.toMillis(), TimeUnit.MILLISECONDS)) {
                        reload();
                    } else {
                        poll();
                    }
                }
            } catch (InterruptedException _) {
                Thread.currentThread().interrupt();
            }
        });
    }

    /** The settings that reload, as one line of ASCII. A setting that is not given is an empty variable. */
    public static String message(Settings settings) {
        return RELOADED.stream()
                .map(setting -> setting.variable() + "=" + URLEncoder.encode(settings.text(setting), UTF_8))
                .collect(joining("&"));
    }

    /** The environment in which a router would have started with the settings of a {@link #message}. */
    public static Map<String, String> environmentAfter(String message, Map<String, String> environment) {
        Map<String, String> changed = new HashMap<>(environment);
        for (String pair : message.split("&", -1)) {
            String[] parts = pair.split("=", 2);
            if (parts.length == 2) {
                changed.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
            }
        }
        return changed;
    }

    synchronized void receive(String message) {
        load(environmentAfter(message, started.environment()), false);
    }

    synchronized void reload() {

        if (file().isEmpty()) {
            warnings.accept("There is no config file to reload");
            return;
        }
        load(started.environment(), true);
    }

    /** Waits for two equal readings, so that a file that is being written is not taken for the whole. */
    synchronized void poll() {
        Optional<String> text = file().map(LiveSettings::textOrFailure);
        if (text.isPresent() && text.get().equals(polledText) && !text.get().equals(loadedText)) {
            loadedText = text.get();
            load(started.environment(), false);
        }
        polledText = text.orElse(null);
    }

    /** A pipe, as from {@code --config <(...)}, would read as empty or never. */
    private Optional<Path> file() {
        return started.configFile().filter(file -> Files.isRegularFile(file) || Files.notExists(file));
    }

    private static String textOrFailure(Path file) {
        try {
            return ConfigFile.text(file);
        } catch (StartupException e) {
            return String.valueOf(e.getMessage());
        }
    }

    private void load(Map<String, String> environment, boolean asked) {
        Settings read;
        try {
            read = started.reread(environment);
            if (current.hasKeys() && !read.hasKeys()) {
                throw new StartupException("no key would be left; to open the server to everyone, restart it");
            }
        } catch (StartupException e) {
            refused = true;
            warnings.accept("Keeping the old settings: " + e.getMessage());
            return;
        }
        String changed = names(RELOADED.stream()
                .filter(setting -> !read.text(setting).equals(current.text(setting)))
                .toList());
        if (!changed.isEmpty()) {
            current = started.with(RELOADED, read);
            listeners.forEach(listener -> listener.accept(current));
            notices.accept("Reloaded " + changed);
        } else if (asked || refused) {
            notices.accept("Reloaded the config file; its keys and tenants are unchanged");
        }
        refused = false;
        warnOfIdleChanges(read);
    }

    private void warnOfIdleChanges(Settings read) {
        read.warnings().stream()
                .filter(warning -> !started.warnings().contains(warning))
                .forEach(warnings);
        List<Setting<?>> needRestart = new ArrayList<>();
        for (Setting<?> setting : Flags.all()) {
            if (read.text(setting).equals(started.text(setting))) {
                if (read.isGiven(setting) && !read.textInFile(setting).equals(started.textInFile(setting))) {
                    warnings.accept("The change to " + setting.name() + " has no effect, since it is set by "
                            + read.origin(setting));
                }
            } else if (!RELOADED.contains(setting)) {
                needRestart.add(setting);
            }
        }
        if (!needRestart.isEmpty()) {
            warnings.accept("A restart is needed for the change to " + names(needRestart));
        }
    }

    private static String names(List<Setting<?>> settings) {
        return settings.stream().map(Setting::name).collect(joining(", "));
    }
}
