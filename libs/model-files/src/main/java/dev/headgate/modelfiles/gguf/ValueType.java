package dev.headgate.modelfiles.gguf;

import java.io.IOException;
import java.nio.ByteBuffer;

/** The types of metadata, in the order of their ids. */
enum ValueType {
    UINT8(1),
    INT8(1),
    UINT16(2),
    INT16(2),
    UINT32(4),
    INT32(4),
    FLOAT32(4),
    BOOL(1),
    STRING(8),
    ARRAY(12),
    UINT64(8),
    INT64(8),
    FLOAT64(8);

    private final int leastBytes;

    ValueType(int leastBytes) {
        this.leastBytes = leastBytes;
    }

    static ValueType read(Cursor cursor, String key) throws IOException {
        int id = cursor.int32();
        if (id < 0 || id >= values().length) {
            throw cursor.damaged("key " + GgufException.quote(key) + " has the unknown type " + id);
        }
        return values()[id];
    }

    /** All that a number takes, or what comes before the contents of a string or an array. */
    int leastBytes() {
        return leastBytes;
    }

    boolean isNumber() {
        return this != BOOL && this != STRING && this != ARRAY;
    }

    /** A double holds every integer that a model has use for. A flag reads as its byte. */
    double number(Cursor cursor) throws IOException {
        ByteBuffer bytes = cursor.next(leastBytes);
        return switch (this) {
            case UINT8, BOOL -> Byte.toUnsignedInt(bytes.get());
            case INT8 -> bytes.get();
            case UINT16 -> Short.toUnsignedInt(bytes.getShort());
            case INT16 -> bytes.getShort();
            case UINT32 -> (double) Integer.toUnsignedLong(bytes.getInt());
            case INT32 -> bytes.getInt();
            case FLOAT32 -> bytes.getFloat();
            case UINT64, INT64 -> (double) bytes.getLong();
            case FLOAT64 -> bytes.getDouble();
            case STRING, ARRAY -> throw new IllegalStateException(this + " is no number");
        };
    }
}
