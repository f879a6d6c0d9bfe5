package dev.headgate.modelfiles.gguf;

import static dev.headgate.modelfiles.gguf.GgufException.quote;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/**
 * The keys of one file. It keeps only where each value lies and reads it when asked, so that a vocabulary takes no heap
 * in a process that has no use for it. A missing or mistyped value throws a {@link GgufException} that names the key.
 */
final class Metadata {
    static final int MAX_KEYS = 1 << 14;

    private static final int MAX_KEY_BYTES = 1024;
    private static final int MAX_TEXT_BYTES = 1 << 20;
    private static final int MAX_ITEMS = 1 << 22;
    private static final int SCALAR = -1;

    /** @param items how many an array has, or {@link #SCALAR} */
    private record Value(ValueType type, int items, long offset) {}

    private final GgufFile source;
    private final Map<String, Value> values;

    private Metadata(GgufFile source, Map<String, Value> values) {
        this.source = source;
        this.values = values;
    }

    static Metadata read(GgufFile source, Cursor cursor, int keys) throws IOException {
        var values = new HashMap<String, Value>();
        for (int i = 0; i < keys; i++) {
            String key = cursor.string("the length of a key", MAX_KEY_BYTES);
            if (values.put(key, locate(cursor, key)) != null) {
                throw cursor.damaged("it has key " + quote(key) + " twice");
            }
        }
        return new Metadata(source, values);
    }

    private static Value locate(Cursor cursor, String key) throws IOException {
        ValueType type = ValueType.read(cursor, key);
        int items = SCALAR;
        if (type == ValueType.ARRAY) {
            type = ValueType.read(cursor, key);
            if (type == ValueType.ARRAY) {
                throw cursor.damaged("key " + quote(key) + " is an array of arrays");
            }
            items = cursor.count("the length of " + quote(key), type.leastBytes(), MAX_ITEMS);
        }
        var value = new Value(type, items, cursor.position());
        int stored = items == SCALAR ? 1 : items;
        if (type == ValueType.STRING) {
            for (int i = 0; i < stored; i++) {
                cursor.skipString();
            }
        } else {
            cursor.skip((long) stored * type.leastBytes());
        }
        return value;
    }

    Path file() {
        return source.path();
    }

    boolean has(String key) {
        return values.containsKey(key);
    }

    String text(String key) {
        Value value = require(key, "a string", false, ValueType.STRING::equals);
        return Cursor.read(source, value.offset(), cursor -> cursor.string("the length of " + key, MAX_TEXT_BYTES));
    }

    String text(String key, String fallback) {
        return has(key) ? text(key) : fallback;
    }

    boolean flag(String key, boolean fallback) {
        return has(key) ? scalar(require(key, "true or false", false, ValueType.BOOL::equals)) != 0 : fallback;
    }

    double number(String key) {
        double number = scalar(require(key, "a number", false, ValueType::isNumber));
        if (!Double.isFinite(number)) {
            throw GgufException.damaged(file(), key + " is " + number);
        }
        return number;
    }

    double number(String key, double fallback) {
        return has(key) ? number(key) : fallback;
    }

    double positive(String key) {
        double number = number(key);
        if (number <= 0) {
            throw GgufException.damaged(file(), key + " must be above 0, not " + number);
        }
        return number;
    }

    int integer(String key, int least, int most) {
        double number = number(key);
        if (number != Math.rint(number) || number < least || number > most) {
            String shown = number == Math.rint(number) ? Long.toString((long) number) : Double.toString(number);
            throw GgufException.damaged(
                    file(), "%s must be an integer from %s to %s, not %s".formatted(key, least, most, shown));
        }
        return (int) number;
    }

    int integer(String key, int least, int most, int fallback) {
        return has(key) ? integer(key, least, most) : fallback;
    }

    List<String> texts(String key) {
        Value value = require(key, "an array of strings", true, ValueType.STRING::equals);
        String what = "the length of an item of " + key;
        return Cursor.read(source, value.offset(), cursor -> {
            var texts = new ArrayList<String>(value.items());
            for (int i = 0; i < value.items(); i++) {
                texts.add(cursor.string(what, MAX_TEXT_BYTES));
            }
            return texts;
        });
    }

    boolean isArray(String key) {
        Value value = values.get(key);
        return value != null && value.items() != SCALAR;
    }

    /** @param items how many there must be */
    float[] numbers(String key, int items) {
        return numbers(key, require(key, "an array of numbers", true, ValueType::isNumber), items);
    }

    List<Boolean> flags(String key, int items) {
        float[] flags = numbers(key, require(key, "an array of true or false", true, ValueType.BOOL::equals), items);
        return IntStream.range(0, items).mapToObj(i -> flags[i] != 0).toList();
    }

    private float[] numbers(String key, Value value, int items) {
        if (value.items() != items) {
            throw GgufException.damaged(file(), "%s has %s items in place of %s".formatted(key, value.items(), items));
        }
        return numbersAt(source, value.offset(), value.type(), items);
    }

    static float[] numbersAt(GgufFile source, long offset, ValueType type, int items) {
        return Cursor.read(source, offset, cursor -> {
            float[] numbers = new float[items];
            for (int i = 0; i < items; i++) {
                numbers[i] = (float) type.number(cursor);
            }
            return numbers;
        });
    }

    private double scalar(Value value) {
        return Cursor.read(source, value.offset(), value.type()::number);
    }

    private Value require(String key, String expected, boolean array, Predicate<ValueType> valid) {
        Value value = values.get(key);
        if (value == null) {
            throw GgufException.damaged(file(), "it has no " + key);
        }
        if ((value.items() != SCALAR) != array || !valid.test(value.type())) {
            throw GgufException.damaged(file(), key + " is not " + expected);
        }
        return value;
    }
}
