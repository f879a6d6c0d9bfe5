package dev.headgate.router.api.pipeline.schema;

import static java.util.Map.entry;

import dev.headgate.protocol.message.Grammar;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A pattern for each string format that is enforced. Each allows the usual spellings, and only valid ones. */
final class Formats {
    /** Those that say how a text is used, and not what it holds. */
    static final Set<String> ANY_TEXT =
            Set.of("binary", "password", "path", "file-path", "directory-path", "new-path", "textarea");

    /**
     * @param loose stands in for {@code usual} beside other keywords, where each count would multiply the states
     * @param looseLongest the length up to which all that it matches is valid
     */
    record Format(String usual, String loose, int looseLongest) {
        Format(String pattern) {
            this(pattern, pattern, Grammar.UNBOUNDED);
        }
    }

    private static final String LEAP_YEAR = "([1-9]\\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)";
    private static final String DATE =
            "([1-9]\\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|"
                    + LEAP_YEAR + "-02-29)";
    private static final String TIME = "([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d{1,9})?(Z|[+-](0\\d|1[0-4]):[0-5]\\d)";
    private static final String CLOCK = "T(\\d{1,9}H(\\d{1,9}M(\\d{1,9}S)?)?|\\d{1,9}M(\\d{1,9}S)?|\\d{1,9}S)";
    private static final String LABEL = "[a-zA-Z0-9]{1,20}(-[a-zA-Z0-9]{1,12}){0,2}";
    private static final String DOMAIN = "(" + LABEL + "\\.){1,4}[a-zA-Z]{2,20}";
    private static final String OCTET = "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
    private static final String HEXTET = "[0-9a-fA-F]{1,4}";
    private static final String IPV4 = "(" + OCTET + "\\.){3}" + OCTET;
    private static final String IPV6 = "((H:){7}H|(H(:H){0,3})?::(H(:H){0,2})?)".replace("H", HEXTET);
    private static final String IPV4_PREFIX = IPV4 + "/(3[0-2]|[12]?\\d)";
    private static final String IPV6_PREFIX = IPV6 + "/(12[0-8]|1[01]\\d|[1-9]?\\d)";
    private static final String UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
    private static final String EMAIL = "[\\w+-]{1,20}(\\.[\\w+-]{1,20}){0,2}@" + DOMAIN;
    private static final String LOOSE_LABEL = "[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*";
    private static final String URL_CHARACTER = "([\\w.~/?=&+:@,;!$'()*-]|%[0-9A-F]{2})";
    private static final String BASE64 = "(X{4})*(X[AQgw]==|XX[AEIMQUYcgkosw048]=)?";
    private static final Format URI = new Format(
            "[a-z][a-z0-9]{1,9}://(localhost|" + IPV4 + "|" + DOMAIN + ")(:\\d{1,4})?([/?]" + URL_CHARACTER
                    + "{0,500})?(#" + URL_CHARACTER + "{0,100})?",
            "[a-z][a-z0-9]*://" + LOOSE_LABEL + "(\\." + LOOSE_LABEL + ")*(:\\d+)?([/?]" + URL_CHARACTER + "*)?(#"
                    + URL_CHARACTER + "*)?",
            Grammar.UNBOUNDED);

    private static final Map<String, Format> FORMATS = Map.ofEntries(
            entry("date", new Format(DATE)),
            entry("time", new Format(TIME)),
            entry("date-time", new Format(DATE + "T" + TIME)),
            entry(
                    "duration",
                    new Format("P(\\d{1,9}W|(\\d{1,9}Y(\\d{1,9}M(\\d{1,9}D)?)?|\\d{1,9}M(\\d{1,9}D)?|\\d{1,9}D)("
                            + CLOCK + ")?|" + CLOCK + ")")),
            entry("email", new Format(EMAIL, "[\\w+-]+(\\.[\\w+-]+)*@(" + LOOSE_LABEL + "\\.)+[a-zA-Z]{2,}", 67)),
            entry("name-email", new Format("\\p{L}{1,30}( \\p{L}{1,30}){0,3} <" + EMAIL + ">")),
            entry(
                    "hostname",
                    new Format(LABEL + "|" + DOMAIN, LOOSE_LABEL + "|(" + LOOSE_LABEL + "\\.)+[a-zA-Z]{2,}", 61)),
            entry("ipv4", new Format(IPV4)),
            entry("ipv6", new Format(IPV6)),
            entry("ipvanyaddress", new Format(IPV4 + "|" + IPV6)),
            entry("ipv4network", new Format(IPV4_PREFIX)),
            entry("ipv6network", new Format(IPV6_PREFIX)),
            entry("ipvanynetwork", new Format(IPV4_PREFIX + "|" + IPV6_PREFIX)),
            entry("uuid", new Format(UUID, UUID.replace("a-f", "a-fA-F"), Grammar.UNBOUNDED)),
            entry("uri", URI),
            entry("multi-host-uri", URI),
            entry("base64", new Format(BASE64.replace("X", "[A-Za-z0-9+/]"))),
            entry(
                    "base64url",
                    new Format(
                            BASE64.replace("==", "(==)?").replace("]=", "]=?").replace("X", "[\\w-]"))),
            entry("jwt", new Format("eyJ[\\w-]+\\.[\\w-]+\\.[\\w-]*")),
            entry("fraction", new Format("-?\\d{1,16}(/[1-9]\\d{0,15}|\\.\\d{1,16})?")));

    private Formats() {}

    static @Nullable Format named(String name) {
        if (name.matches("uuid[1-8]")) {
            return new Format(
                    "[0-9a-f]{8}-[0-9a-f]{4}-" + name.charAt(4) + "[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}");
        }
        // An interface, such as ipv4interface, is written as a network is.
        return FORMATS.get(name.replace("interface", "network"));
    }
}
