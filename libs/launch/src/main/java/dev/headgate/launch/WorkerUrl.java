package dev.headgate.launch;

import java.net.URI;
import java.net.URISyntaxException;
import java.util.Locale;

/** A worker's address, in the one spelling by which the router knows it. */
public final class WorkerUrl {
    private static final String EXPECTATION = "expected http://HOST:PORT or https://HOST:PORT";
    private static final int MAX_HOST_CHARS = 253;

    private WorkerUrl() {}

    /** Also takes the base URL that an engine's clients use, which may end in {@code /v1} and leave the port out. */
    public static URI parseBase(String text) {
        String root = text.replaceFirst("/(v1/?)?$", "");
        boolean lacksPort = root.matches("(?i)https?://([^:/]+|\\[.*])");
        return parse(lacksPort ? root + (root.regionMatches(true, 0, "https:", 0, 6) ? ":443" : ":80") : root);
    }

    /** @throws IllegalArgumentException unless the text is {@code HOST:PORT}, alone or after {@code http://} or {@code https://} */
    public static URI parse(String text) {
        try {
            URI url = new URI(text.contains("://") ? text : "http://" + text);
            String scheme = String.valueOf(url.getScheme()).toLowerCase(Locale.ROOT);
            boolean hostAndPortOnly = (scheme.equals("http") || scheme.equals("https"))
                    && url.getHost() != null
                    && url.getHost().length() <= MAX_HOST_CHARS
                    && url.getPort() >= 1
                    && url.getPort() <= ValueType.MAX_PORT
                    && url.getUserInfo() == null
                    && url.getQuery() == null
                    && url.getFragment() == null
                    && (url.getPath().isEmpty() || url.getPath().equals("/"));
            if (!hostAndPortOnly) {
                throw new IllegalArgumentException(EXPECTATION);
            }
            return new URI(scheme + "://" + url.getHost().toLowerCase(Locale.ROOT) + ":" + url.getPort());
        } catch (URISyntaxException e) {
            throw new IllegalArgumentException(EXPECTATION, e);
        }
    }
}
