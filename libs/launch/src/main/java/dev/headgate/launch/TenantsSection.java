package dev.headgate.launch;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Reads and writes the list of tenants. Errors give a line and quote nothing from it: one misplaced comma or space
 * makes a key into a field's name, or into part of another value.
 */
final class TenantsSection {
    /** Each is a label in the metrics. */
    static final int MAX_TENANTS = 256;

    /** Linux takes 128 KiB in one variable, which is how {@code serve} passes the list on. */
    private static final int MAX_WRITTEN_CHARS = 120_000;

    private static final int MAX_PRIORITY = 1000;
    private static final String RESERVED_NAME = "default";
    private static final String SHAPE = "tenants takes a list, whose entries begin with '- name:'";
    private static final List<String> FIELDS = List.of(
            "name",
            "key",
            "keys",
            "max-concurrent-requests",
            "request-rate",
            "token-rate",
            "weight",
            "priority",
            "cache-group");

    private final YamlCursor yaml;
    private final Map<String, Integer> nameLines = new HashMap<>();
    private final Map<String, Integer> keyLines = new HashMap<>();

    private TenantsSection(YamlCursor yaml) {
        this.yaml = yaml;
    }

    /** Reads the list that the cursor is at, and returns it as one line for {@link #parse}. */
    static String check(YamlCursor yaml) throws IOException {
        int line = yaml.line();
        String text = new TenantsSection(yaml)
                .list().stream().map(TenantsSection::write).collect(joining(", ", "[", "]"));
        if (text.length() > MAX_WRITTEN_CHARS) {
            throw yaml.refusal(line, "the tenants and their keys take more than " + MAX_WRITTEN_CHARS + " characters");
        }
        return text;
    }

    /** Reads a text that holds the list alone. Only one from the environment can still have a mistake. */
    static List<TenantConfig> parse(String text) {
        return YamlCursor.read(Flags.TENANTS.variable(), text, yaml -> {
            yaml.next();
            List<TenantConfig> tenants = new TenantsSection(yaml).list();
            if (yaml.next() != null) {
                throw yaml.refusal("the text goes on after the list of tenants");
            }
            return tenants;
        });
    }

    private List<TenantConfig> list() throws IOException {
        if (!yaml.isAt(JsonToken.START_ARRAY)) {
            throw yaml.refusal(SHAPE);
        }
        List<TenantConfig> tenants = new ArrayList<>();
        while (yaml.next() != JsonToken.END_ARRAY) {
            if (!yaml.isAt(JsonToken.START_OBJECT)) {
                throw yaml.refusal(SHAPE);
            }
            if (tenants.size() == MAX_TENANTS) {
                throw yaml.refusal("there can be at most " + MAX_TENANTS + " tenants");
            }
            tenants.add(new Entry().read());
        }
        return List.copyOf(tenants);
    }

    private static String write(TenantConfig tenant) {
        StringJoiner fields = new StringJoiner(", ", "{", "}")
                .add("name: " + quote(tenant.name()))
                .add(tenant.keys().stream().map(TenantsSection::quote).collect(joining(", ", "keys: [", "]")))
                .add("weight: " + BigDecimal.valueOf(tenant.weight()).toPlainString())
                .add("priority: " + tenant.priority());
        if (!tenant.cacheGroup().equals(tenant.name())) {
            fields.add("cache-group: " + quote(tenant.cacheGroup()));
        }
        tenant.maxConcurrentRequests().ifPresent(limit -> fields.add("max-concurrent-requests: " + limit));
        tenant.requestRate().ifPresent(rate -> fields.add("request-rate: " + rate));
        tenant.tokenRate().ifPresent(rate -> fields.add("token-rate: " + rate));
        return fields.toString();
    }

    /** In ASCII, since what else survives in a variable depends on the locale. */
    private static String quote(String text) {
        return text.codePoints()
                .mapToObj(c -> c > '~' || c == '"' || c == '\\' ? "\\U%08x".formatted(c) : Character.toString(c))
                .collect(joining("", "\"", "\""));
    }

    private final class Entry {
        private final Map<String, Integer> fieldLines = new HashMap<>();
        private final List<String> keys = new ArrayList<>();
        private @Nullable String name;
        private Optional<Integer> maxConcurrentRequests = Optional.empty();
        private Optional<Rate> requestRate = Optional.empty();
        private Optional<Rate> tokenRate = Optional.empty();
        private double weight = 1;
        private int priority;
        private @Nullable String cacheGroup;

        TenantConfig read() throws IOException {
            int line = yaml.line();
            while (yaml.next() == JsonToken.FIELD_NAME) {
                field(yaml.key().replace('_', '-'));
            }
            if (name == null) {
                throw yaml.refusal(line, "this tenant has no name");
            }
            if (keys.isEmpty()) {
                throw yaml.refusal(line, "this tenant has no key");
            }
            return new TenantConfig(
                    name,
                    keys,
                    maxConcurrentRequests,
                    requestRate,
                    tokenRate,
                    weight,
                    priority,
                    requireNonNullElse(cacheGroup, name));
        }

        private void field(String field) throws IOException {
            if (!FIELDS.contains(field)) {
                String hint = Spelling.hint(field, FIELDS, "");
                throw yaml.refusal("unknown field of a tenant"
                        + (hint.isEmpty() ? "; the fields are " + String.join(", ", FIELDS) : hint));
            }
            once(fieldLines, field, field + " is already set");
            yaml.next();
            if (field.equals("key") || field.equals("keys")) {
                keys(field);
            } else if (!yaml.isEmpty()) {
                setting(field);
            }
        }

        private void setting(String field) throws IOException {
            switch (field) {
                case "name" -> {
                    name = value(field, TenantsSection::checkName);
                    once(nameLines, name, "a tenant of this name is already listed");
                }
                case "max-concurrent-requests" ->
                    maxConcurrentRequests = Optional.of(
                            value(field, ValueType.integer(1, 1_000_000).parser()));
                case "request-rate" -> requestRate = Optional.of(value(field, Rate::parse));
                case "token-rate" -> tokenRate = Optional.of(value(field, Rate::parse));
                case "weight" ->
                    weight = value(field, ValueType.positive("WEIGHT").parser());
                case "priority" ->
                    priority = value(
                            field,
                            ValueType.integer(-MAX_PRIORITY, MAX_PRIORITY).parser());
                case "cache-group" -> cacheGroup = value(field, TenantsSection::checkLabel);
                default -> throw new IllegalStateException(field + " is not read");
            }
        }

        private void keys(String field) throws IOException {
            if (yaml.isAt(JsonToken.START_ARRAY)) {
                while (yaml.next() != JsonToken.END_ARRAY) {
                    key();
                }
            } else if (key().contains(",") && field.equals("keys")) {
                throw yaml.refusal("several keys need a list, as in [first, second]");
            }
        }

        private String key() throws IOException {
            yaml.requireSecret("key");
            String key = value("key", ValueType.secret("KEY").parser());
            once(keyLines, key, "this key is already listed");
            keys.add(key);
            return key;
        }
    }

    private <T> T value(String field, Function<String, T> parser) throws IOException {
        String text = yaml.scalar(field + " takes one plain value").strip();
        try {
            return parser.apply(text);
        } catch (IllegalArgumentException e) {
            throw yaml.refusal("invalid " + field + ": " + e.getMessage());
        }
    }

    private void once(Map<String, Integer> lines, String text, String problem) {
        Integer firstLine = lines.putIfAbsent(text, yaml.line());
        if (firstLine != null) {
            throw yaml.refusal(problem + " on line " + firstLine);
        }
    }

    /** A name goes into log lines and metric labels as it is. */
    private static String checkLabel(String label) {
        if (!label.matches("[\\p{L}\\p{M}\\p{N}_.@-]{1,64}")) {
            throw new IllegalArgumentException("expected 1 to 64 letters, digits and any of _ . @ -, without spaces");
        }
        return label;
    }

    private static String checkName(String name) {
        if (checkLabel(name).equals(RESERVED_NAME)) {
            throw new IllegalArgumentException(RESERVED_NAME + " is the tenant of --api-key; choose another");
        }
        return name;
    }
}
