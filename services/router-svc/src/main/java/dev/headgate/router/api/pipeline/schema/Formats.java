package dev.headgate.router.api.pipeline.schema;

import java.util.Map;

/** A pattern for each string format that is enforced. Each allows the usual spellings, and only valid ones. */
final class Formats {
    /** No format allows more characters. */
    static final int LONGEST = 2000;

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

    static final Map<String, String> PATTERNS = Map.of(
            "date", DATE,
            "time", TIME,
            "date-time", DATE + "T" + TIME,
            "duration",
                    "P(\\d{1,9}W|(\\d{1,9}Y(\\d{1,9}M(\\d{1,9}D)?)?|\\d{1,9}M(\\d{1,9}D)?|\\d{1,9}D)(" + CLOCK + ")?|"
                            + CLOCK + ")",
            "email", "[\\w+-]{1,20}(\\.[\\w+-]{1,20}){0,2}@" + DOMAIN,
            "hostname", "(" + LABEL + "|" + DOMAIN + ")",
            "ipv4", "(" + OCTET + "\\.){3}" + OCTET,
            "ipv6", "((H:){7}H|(H(:H){0,3})?::(H(:H){0,2})?)".replace("H", HEXTET),
            "uuid", "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
            "uri", "[a-z]{2,10}://" + DOMAIN + "(:\\d{1,4})?([/?]([\\w.~/?=&+:@-]|%[0-9A-F]{2}){0,500})?");

    private Formats() {}
}
