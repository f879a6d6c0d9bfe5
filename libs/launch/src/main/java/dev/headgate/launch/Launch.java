package dev.headgate.launch;

import static java.util.Objects.requireNonNullElse;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The first thing that a service's {@code main} does, before Quarkus starts. */
public final class Launch {
    /** The exit status of a process that refused to start, and said why in one line. */
    public static final int EXIT_REFUSED = 2;

    private static final String VECTOR_MODULE = "jdk.incubator.vector";

    private static final boolean NATIVE_IMAGE = System.getProperty("org.graalvm.nativeimage.imagecode") != null;

    private static final String EXPOSED_HEADERS = "x-request-id,retry-after,retry-after-ms,x-should-retry,"
            + "x-ratelimit-limit-requests,x-ratelimit-remaining-requests,x-ratelimit-reset-requests,"
            + "x-ratelimit-limit-tokens,x-ratelimit-remaining-tokens,x-ratelimit-reset-tokens";

    private static volatile @Nullable Settings prepared;

    private static final Duration LEAST_PERSIST_TIME = Duration.ofSeconds(10);

    private Launch() {}

    /** How long a worker that stops may take to complete its disk cache, once its requests have ended. */
    public static Duration persistTime(Settings settings) {
        return settings.get(Flags.HICACHE_DIR).isEmpty()
                ? Duration.ZERO
                : Collections.max(List.of(LEAST_PERSIST_TIME, settings.get(Flags.SHUTDOWN_GRACE)));
    }

    /** Reads the settings and points Quarkus at them. Exits after help, the version, or a reason not to start. */
    public static Settings prepare(Role role, String[] args) {
        try {
            Optional<Settings> parsed = parseOrShowHelp(role.command(), args);
            if (parsed.isEmpty()) {
                throw exit(0);
            }
            Settings settings = parsed.get();
            apply(role, settings);
            prepared = settings;
            return settings;
        } catch (StartupException e) {
            fail(role, String.valueOf(e.getMessage()));
            throw exit(EXIT_REFUSED);
        }
    }

    /** Returns the settings of this process's command line and environment, or prints the help or version asked for. */
    public static Optional<Settings> parseOrShowHelp(Command command, String[] args) {
        Arguments arguments = Arguments.parse(command, args);
        if (arguments.wantsHelp()) {
            System.out.print(Arguments.usage(command));
            return Optional.empty();
        }
        if (arguments.wantsVersion()) {
            System.out.println("headgate " + version());
            return Optional.empty();
        }
        Settings settings = Settings.resolve(command, arguments, System.getenv());
        // For its children, serve has said it all.
        if (!settings.isGiven(Flags.EXIT_WITH_PARENT)) {
            settings.warnings().forEach(warning -> System.err.println("Warning: " + warning));
        }
        return Optional.of(settings);
    }

    /** What {@link #prepare} parsed. */
    public static Settings settings() {
        Settings settings = prepared;
        if (settings == null) {
            throw new IllegalStateException("Launch.prepare has not run");
        }
        return settings;
    }

    /** Says in one line why the service cannot start. The caller then exits with {@link #EXIT_REFUSED}. */
    public static void fail(Role role, String message) {
        fail(role.command(), message);
    }

    public static void fail(Command command, String message) {
        System.err.println(failurePrefix(command) + message.strip().replaceAll("\\s*\\R\\s*", " "));
    }

    /** How the line of {@link #fail} begins; {@code serve} tells it from log lines by this. */
    public static String failurePrefix(Command command) {
        return "headgate " + command.label() + ": ";
    }

    /** The release, or {@code dev} when not running from a jar. */
    public static String version() {
        return requireNonNullElse(Launch.class.getPackage().getImplementationVersion(), "dev");
    }

    private static void apply(Role role, Settings settings) {
        if (role == Role.ROUTER) {
            // A reload must not stop a router that is starting. LiveSettings will find what has changed.
            Signals.onHangUp(() -> {});
        } else {
            requireVectorModule();
        }
        Ports.requireFree(settings.get(Flags.HOST), settings.get(Flags.PORT));
        System.setProperty("quarkus.http.host", settings.get(Flags.HOST));
        System.setProperty("quarkus.http.port", settings.get(Flags.PORT).toString());
        Tls.of(settings).ifPresent(tls -> listenWith(tls, settings.get(Flags.PORT)));
        settings.get(Flags.CLUSTER_CA).ifPresent(file -> Tls.firstCertificate(Flags.CLUSTER_CA, file));
        System.setProperty("quarkus.log.level", settings.get(Flags.LOG_LEVEL).name());
        System.setProperty(
                "quarkus.log.console.json.enabled", Boolean.toString(settings.get(Flags.LOG_FORMAT) == LogFormat.JSON));
        System.setProperty("quarkus.log.console.json.additional-field.role.value", role.label());
        if (role == Role.ROUTER && !settings.get(Flags.CORS_ORIGINS).isEmpty()) {
            System.setProperty("quarkus.http.cors.enabled", "true");
            System.setProperty("quarkus.http.cors.origins", String.join(",", settings.get(Flags.CORS_ORIGINS)));
            System.setProperty("quarkus.http.cors.exposed-headers", EXPOSED_HEADERS);
            System.setProperty("quarkus.http.cors.access-control-allow-credentials", "false");
        }
        if (settings.get(Flags.EXIT_WITH_PARENT)) {
            ParentWatch.start();
        }
        if (!NATIVE_IMAGE) {
            Niceness.lowerOptimizingCompiler(role);
        }
    }

    private static void listenWith(Tls tls, int port) {
        System.setProperty("quarkus.http.insecure-requests", "disabled");
        System.setProperty("quarkus.http.ssl-port", Integer.toString(port));
        System.setProperty("quarkus.http.ssl.certificate.files", asListItem(tls.certificateFile()));
        System.setProperty("quarkus.http.ssl.certificate.key-files", asListItem(tls.keyFile()));
    }

    private static String asListItem(Path file) {
        return file.toAbsolutePath().toString().replace(",", "\\,");
    }

    /** Without the module a worker would start, and then fail in its first kernel. */
    private static void requireVectorModule() {
        if (!NATIVE_IMAGE && ModuleLayer.boot().findModule(VECTOR_MODULE).isEmpty()) {
            throw new StartupException("the Vector API is missing; start java with --add-modules=" + VECTOR_MODULE);
        }
    }

    private static AssertionError exit(int status) {
        System.exit(status);
        return new AssertionError("System.exit returned");
    }
}
