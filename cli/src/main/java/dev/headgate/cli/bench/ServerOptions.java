package dev.headgate.cli.bench;

import dev.headgate.launch.TransportKind;
import dev.headgate.launch.Units;
import java.net.URI;
import java.net.URISyntaxException;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

/** The flags that say how to reach a server, for every kind of benchmark. */
public final class ServerOptions {
    private static final Duration LONGEST_TIMEOUT = Duration.ofDays(1);

    @Option(
            names = "--url",
            paramLabel = "URL",
            converter = BaseUrl.class,
            description = "The server to measure. Default: ${DEFAULT-VALUE}.")
    String url = "http://127.0.0.1:30000";

    @Option(
            names = "--model",
            paramLabel = "NAME",
            description = "The model to ask for. Default: the first that each server lists.")
    @Nullable
    String model;

    @Option(names = "--api-key", paramLabel = "KEY", description = "The bearer token to send to each server.")
    @Nullable
    String apiKey;

    @Option(
            names = "--admin-key",
            paramLabel = "KEY",
            description = "The key for Headgate's /status. Default: the API key.")
    @Nullable
    String adminKey;

    @Option(
            names = "--require-handover",
            arity = "0..1",
            fallbackValue = "auto",
            paramLabel = "TRANSPORT",
            description = "Fail unless every prompt went through a KV transfer, on this transport if one is named.")
    @Nullable
    TransportKind requiredTransport;

    @Option(
            names = "--timeout",
            paramLabel = "DURATION",
            converter = Timeout.class,
            description = "The longest that a request may take. Default: 10m.")
    Duration timeout = Duration.ofMinutes(10);

    @Option(names = "--text-prompts", description = "Send text, for a server that takes no token ids.")
    boolean textPrompts;

    public Server connect() {
        return connect(url);
    }

    /** The server at {@code --url}, with the key that its {@code /status} needs. */
    public Endpoint admin() {
        return new Endpoint(url, Optional.ofNullable(adminKey == null ? apiKey : adminKey), timeout);
    }

    /** Empty if the server is not Headgate or does not show its status, unless a KV transfer is required. */
    public Optional<KvTransferStats.Counters> kvTransferCounters() throws InterruptedException {
        Optional<KvTransferStats.Counters> counters = KvTransferStats.Counters.read(admin());
        if (counters.isEmpty() && requiredTransport != null) {
            throw new BenchException(url
                    + " lists no decode worker at /status, which --require-handover needs; does it need --admin-key?");
        }
        return counters;
    }

    /** @throws BenchException if the KV transfer is not the one that {@code --require-handover} asks for */
    public void checkRequired(KvTransferStats kvTransfer) {
        if (requiredTransport != null) {
            kvTransfer.require(requiredTransport);
        }
    }

    Server connect(String baseUrl) {
        return Server.at(
                new Endpoint(baseUrl, Optional.ofNullable(apiKey), timeout), Optional.ofNullable(model), textPrompts);
    }

    /** Also takes the forms that OpenAI's clients are given, which end in {@code /v1}. */
    public static final class BaseUrl implements ITypeConverter<String> {
        @Override
        public String convert(String text) {
            String url = (text.contains("://") ? text : "http://" + text).replaceFirst("(/v1)?/*$", "");
            if (!isHttp(url)) {
                throw new TypeConversionException("expected a URL such as http://127.0.0.1:30000");
            }
            return url;
        }

        private static boolean isHttp(String url) {
            try {
                URI parsed = new URI(url);
                return url.matches("https?://[^?#]+") && parsed.getHost() != null && parsed.getPort() <= 65_535;
            } catch (URISyntaxException _) {
                return false;
            }
        }
    }

    public static final class Timeout implements ITypeConverter<Duration> {
        @Override
        @SuppressWarnings("UnusedException") // Picocli's exception takes no cause.
        public Duration convert(String text) {
            try {
                Duration timeout = Units.parseDuration(text);
                if (timeout.toMillis() == 0 || timeout.compareTo(LONGEST_TIMEOUT) > 0) {
                    throw new TypeConversionException("expected a duration from 1ms to 24h");
                }
                return timeout;
            } catch (IllegalArgumentException e) {
                throw new TypeConversionException(e.getMessage());
            }
        }
    }
}
