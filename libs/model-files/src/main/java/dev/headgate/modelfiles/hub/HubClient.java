package dev.headgate.modelfiles.hub;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The hub's HTTP API, for one repository. An {@link IOException} is worth another attempt; a {@link HubException} is
 * final.
 */
final class HubClient {
    private static final int MAX_REDIRECTS = 10;
    private static final int MAX_LISTING_PAGES = 20;
    private static final int MAX_JSON_BYTES = 16 << 20;
    private static final Pattern NEXT_PAGE = Pattern.compile("<([^>]+)>;\\s*rel=\"next\"");
    private static final Pattern WINDOW_END = Pattern.compile(";\\s*t\\s*=\\s*(\\d{1,9})");
    private static final Duration UNSTATED_RATE_LIMIT = Duration.ofSeconds(30);
    private static final ObjectMapper JSON = new ObjectMapper();

    /** A file's content from byte {@code offset} on. */
    record Body(InputStream content, long offset) {}

    private record Page(JsonNode json, Optional<URI> next) {}

    private final String modelId;
    private final String revision;
    private final URI endpoint;
    private final Optional<String> token;
    private final Connections connections;
    private final Retries retries;

    HubClient(String modelId, String revision, HubSettings settings, Retries retries) {
        this.modelId = modelId;
        this.revision = revision;
        this.endpoint = settings.endpoint();
        this.token = settings.token();
        this.connections = new Connections(settings);
        this.retries = retries;
    }

    String latestCommit() {
        String commit = page(api("revision/" + URLEncoder.encode(revision, UTF_8)))
                .json()
                .path("sha")
                .asText();
        if (!RepoCache.isCommit(commit)) {
            throw new HubException(endpoint + " gave no commit for " + modelId + "; check that HF_ENDPOINT is a hub");
        }
        return commit;
    }

    /**
     * The files at the top of the repository and its chat templates, or all files, by their paths.
     *
     * @param tree a commit, or a folder under one
     */
    Map<String, RemoteFile> list(String tree, boolean withFolders) {
        var files = new HashMap<String, RemoteFile>();
        Optional<URI> next = Optional.of(api("tree/" + tree + (withFolders ? "?recursive=true" : "")));
        for (int pages = 0; next.isPresent(); pages++) {
            if (pages == MAX_LISTING_PAGES) {
                throw new HubException(modelId + " lists too many files; download it yourself and give the folder");
            }
            Page page = page(next.get());
            for (JsonNode entry : page.json()) {
                if (entry.path("type").asText().equals("file")) {
                    JsonNode content = entry.hasNonNull("lfs") ? entry.get("lfs") : entry;
                    String name = entry.path("path").asText();
                    long size = content.path("size").asLong(-1);
                    files.put(
                            name, new RemoteFile(name, size, content.path("oid").asText()));
                } else if (!withFolders && entry.path("path").asText().equals(Hub.TEMPLATE_FOLDER)) {
                    files.putAll(list(tree + "/" + Hub.TEMPLATE_FOLDER, true));
                }
            }
            next = page.next();
        }
        return files;
    }

    /** Asks for a file from {@code offset} on. A server may send all of it instead. */
    Body open(String commit, RemoteFile file, long offset) throws IOException {
        HttpURLConnection reply =
                get(URI.create(endpoint + "/" + modelId + "/resolve/" + commit + "/" + file.name()), offset);
        if (reply.getResponseCode() != HttpURLConnection.HTTP_PARTIAL) {
            return new Body(reply.getInputStream(), 0);
        }
        if (!header(reply, "Content-Range").startsWith("bytes " + offset + "-")) {
            reply.disconnect();
            throw new IOException("the server sent another range than was asked for");
        }
        return new Body(reply.getInputStream(), offset);
    }

    private URI api(String route) {
        return URI.create(endpoint + "/api/models/" + modelId + "/" + route);
    }

    private Page page(URI uri) {
        return retries.run("look up " + modelId + " at " + endpoint, () -> 0, () -> {
            HttpURLConnection reply = get(uri, 0);
            try (InputStream in = reply.getInputStream()) {
                JsonNode json = JSON.readTree(in.readNBytes(MAX_JSON_BYTES));
                Matcher next = NEXT_PAGE.matcher(header(reply, "Link"));
                return new Page(json, next.find() ? Optional.of(follow(uri, next.group(1))) : Optional.empty());
            }
        });
    }

    private HttpURLConnection get(URI first, long offset) throws IOException {
        URI uri = first;
        for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
            HttpURLConnection connection = request(uri, offset);
            int status = connection.getResponseCode();
            if (status == HttpURLConnection.HTTP_OK || status == HttpURLConnection.HTTP_PARTIAL) {
                return connection;
            }
            if (status == 429) {
                var limited = new Retries.RateLimited(
                        token.isPresent()
                                ? "hosts that share one cache ask less often"
                                : "set HF_TOKEN for a higher limit",
                        rateLimit(connection));
                connection.disconnect();
                throw limited;
            }
            String location = header(connection, "Location");
            connection.disconnect();
            if (status / 100 == 3 && !location.isEmpty()) {
                uri = follow(uri, location);
            } else if (status / 100 == 4 && status != 408 && isHub(uri)) {
                throw refusal(status);
            } else {
                // Includes a storage server's 403 for an expired link: the next attempt gets a fresh one.
                throw new IOException("HTTP " + status + " from " + uri.getHost());
            }
        }
        throw new HubException(endpoint + " redirects in a loop for " + modelId + "; check HF_ENDPOINT");
    }

    /** The hub gives the seconds left in its window as {@code t}. A mirror may use {@code Retry-After}, or say nothing. */
    private static Duration rateLimit(HttpURLConnection reply) {
        Matcher window = WINDOW_END.matcher(header(reply, "RateLimit"));
        long seconds = window.find() ? Long.parseLong(window.group(1)) : reply.getHeaderFieldInt("Retry-After", -1);
        // The figure is rounded down.
        return seconds < 0 ? UNSTATED_RATE_LIMIT : Duration.ofSeconds(seconds + 1);
    }

    private HttpURLConnection request(URI uri, long offset) throws IOException {
        HttpURLConnection connection = connections.open(uri);
        connection.setRequestProperty("User-Agent", "headgate");
        connection.setRequestProperty("Accept", "*/*");
        connection.setRequestProperty("Accept-Encoding", "identity");
        if (offset > 0) {
            connection.setRequestProperty("Range", "bytes=" + offset + "-");
        }
        if (token.isPresent() && isHub(uri)) {
            connection.setRequestProperty("Authorization", "Bearer " + token.get());
        }
        return connection;
    }

    /** Large files are redirected to storage servers, which must not see the token. */
    private boolean isHub(URI uri) {
        return uri.getScheme().equals(endpoint.getScheme())
                && uri.getHost().equalsIgnoreCase(endpoint.getHost())
                && uri.getPort() == endpoint.getPort();
    }

    private URI follow(URI from, String location) {
        String problem = endpoint + " redirects to an invalid or insecure address; check HF_ENDPOINT";
        try {
            URI target = from.resolve(new URI(location));
            boolean dropsTls = "https".equals(from.getScheme()) && !"https".equals(target.getScheme());
            if (!HubSettings.isHttp(target) || dropsTls) {
                throw new HubException(problem);
            }
            return target;
        } catch (URISyntaxException _) {
            throw new HubException(problem); // Without the cause, which quotes a signed address.
        }
    }

    private HubException refusal(int status) {
        // Without a token the hub answers 401 for a misspelt name too, to hide which private models exist.
        String advice = switch (status) {
            case 401 ->
                token.isPresent()
                        ? "check the spelling, and that HF_TOKEN or the saved token is valid"
                        : "check the spelling; a private or gated model needs HF_TOKEN";
            case 403 -> "if the model is gated, accept its terms there and set HF_TOKEN to a token that may read it";
            case 404 -> "check the spelling; a private model needs HF_TOKEN";
            default -> "check HF_ENDPOINT";
        };
        String verdict = status != 404
                ? "refuses access to it"
                : "has no such model" + (revision.equals(Hub.MAIN) ? "" : ", or no revision " + revision + " of it");
        return new HubException("%s is not a local folder, and %s %s (HTTP %s); %s"
                .formatted(modelId, endpoint, verdict, status, advice));
    }

    private static String header(HttpURLConnection reply, String name) {
        return Objects.requireNonNullElse(reply.getHeaderField(name), "");
    }
}
