package dev.headgate.launch;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/** Reads the YAML config file. */
final class ConfigFile {
    private static final int MAX_BYTES = 1 << 20;

    private final YamlCursor yaml;
    private final Map<Setting<?>, Integer> firstLines = new HashMap<>();
    private final Map<Setting<?>, Given> given = new HashMap<>();

    private ConfigFile(YamlCursor yaml) {
        this.yaml = yaml;
    }

    /** Returns the settings of every role, since one file may serve them all. */
    static Map<Setting<?>, Given> read(Path file) {
        return YamlCursor.read(file.toString(), text(file), yaml -> new ConfigFile(yaml).document());
    }

    static String text(Path file) {
        try {
            return decode(file);
        } catch (NoSuchFileException e) {
            throw new StartupException("the config file " + file + " does not exist", e);
        } catch (AccessDeniedException e) {
            throw new StartupException("cannot read the config file " + file + ": permission denied", e);
        } catch (CharacterCodingException e) {
            throw new StartupException("the config file " + file + " is not UTF-8 text; save it as UTF-8", e);
        } catch (IOException e) {
            throw new StartupException("cannot read the config file " + file + ": " + e.getMessage(), e);
        }
    }

    private static String decode(Path file) throws IOException {
        byte[] bytes;
        try (InputStream in = Files.newInputStream(file)) {
            bytes = in.readNBytes(MAX_BYTES + 1);
        }
        if (bytes.length > MAX_BYTES) {
            throw new StartupException("the config file " + file + " is larger than 1 MiB");
        }
        // No UTF-8 text starts with FE or FF, and both UTF-16 byte order marks do.
        boolean utf16 = bytes.length >= 2 && Byte.toUnsignedInt(bytes[0]) >= 0xFE;
        return (utf16 ? UTF_16 : UTF_8)
                .newDecoder()
                .decode(ByteBuffer.wrap(bytes))
                .toString();
    }

    private Map<Setting<?>, Given> document() throws IOException {
        while (yaml.next() != null) {
            if (yaml.isAt(JsonToken.START_OBJECT)) {
                while (yaml.next() == JsonToken.FIELD_NAME) {
                    entry();
                }
            } else if (!yaml.isEmpty()) {
                throw yaml.refusal("expected lines of 'key: value', with a space after the colon");
            }
        }
        return given;
    }

    private void entry() throws IOException {
        String key = yaml.key();
        Setting<?> setting = Flags.named(key).orElseThrow(() -> unknown(key));
        Integer firstLine = firstLines.putIfAbsent(setting, yaml.line());
        if (firstLine != null) {
            throw yaml.refusal(setting.name() + " is already set on line " + firstLine);
        }
        String origin = yaml.origin();
        yaml.next();
        ValueType.Shape shape = setting.type().shape();
        if (shape == ValueType.Shape.SECRET || shape == ValueType.Shape.SECRETS) {
            yaml.requireSecret(key);
        }
        if (!yaml.isEmpty()) {
            given.put(setting, new Given(value(key, shape), origin));
        }
    }

    private String value(String key, ValueType.Shape shape) throws IOException {
        if (shape == ValueType.Shape.TENANTS) {
            return TenantsSection.check(yaml);
        }
        if (shape.separator().isEmpty() || !yaml.isAt(JsonToken.START_ARRAY)) {
            return yaml.scalar(key + " takes one plain value");
        }
        StringJoiner items = new StringJoiner(shape.separator().get());
        while (yaml.next() != JsonToken.END_ARRAY) {
            if (shape == ValueType.Shape.SECRETS) {
                yaml.requireSecret(key);
            }
            items.add(yaml.scalar(key + " takes a list of plain values"));
        }
        return items.toString();
    }

    private StartupException unknown(String key) {
        List<String> known = Flags.all().stream()
                .flatMap(setting -> setting.names().stream())
                .toList();
        // What follows a colon or an equals sign without a space is a value, and perhaps a secret.
        String name = key.split("[:=]", 2)[0];
        return yaml.refusal(
                name.equals(key)
                        ? "unknown key '" + key + "'"
                                + ForeignFlags.advice(key)
                                        .map(advice -> ": " + advice)
                                        .orElseGet(() -> Spelling.hint(key, known, ""))
                        : "expected a colon and a space after " + name);
    }
}
