package dev.headgate.modelfiles.gguf;

import static dev.headgate.modelfiles.gguf.GgufException.quote;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** What comes before the data in one file. */
record Header(Metadata metadata, List<GgufTensor> tensors, long fileBytes) {
    static final String MAGIC = "GGUF";
    static final int MAX_TENSORS = 1 << 16;

    private static final Set<String> OLDER_MAGICS = Set.of("lmgg", "fmgg", "tjgg");
    private static final int MAX_NAME_BYTES = 256;
    private static final int MAX_RANK = 4;
    private static final int MAX_ALIGNMENT = 1 << 30;

    /** With these two, no size or end of a tensor overflows. */
    private static final long MAX_VALUES = 1L << 48;

    private static final long MAX_OFFSET = 1L << 56;

    /** By id. A dash is an id that has been withdrawn. */
    private static final List<String> TYPES = List.of("""
            F32 F16 Q4_0 Q4_1 - - Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K IQ2_XXS IQ2_XS IQ3_XXS IQ1_S
            IQ4_NL IQ3_S IQ2_S IQ4_XS I8 I16 I32 I64 F64 IQ1_M BF16 Q4_0_4_4 Q4_0_4_8 Q4_0_8_8 TQ1_0 TQ2_0 - - -
            MXFP4 NVFP4 Q1_0 Q2_0 F8_E4M3""".split("\\s+", -1));

    static Header read(GgufFile source) {
        Path file = source.path();
        return Cursor.read(source, 0, cursor -> {
            requireMagic(file, cursor);
            requireVersion(file, cursor.int32());
            int tensorCount = cursor.count("its number of tensors", 1, MAX_TENSORS);
            Metadata metadata = Metadata.read(source, cursor, cursor.count("its number of keys", 1, Metadata.MAX_KEYS));
            int alignment = metadata.integer("general.alignment", 1, MAX_ALIGNMENT, 32);
            var entries = new ArrayList<GgufTensor>();
            for (int i = 0; i < tensorCount; i++) {
                entries.add(readTensor(source, cursor, alignment));
            }
            long dataOffset = Math.ceilDiv(cursor.position(), alignment) * alignment;
            List<GgufTensor> tensors = entries.stream()
                    .map(entry -> new GgufTensor(
                            entry.name(), entry.type(), entry.shape(), source, dataOffset + entry.fileOffset()))
                    .toList();
            return new Header(metadata, tensors, cursor.fileBytes());
        });
    }

    private static void requireMagic(Path file, Cursor cursor) throws IOException {
        byte[] bytes = new byte[MAGIC.length()];
        cursor.next(bytes.length).get(bytes);
        String magic = new String(bytes, ISO_8859_1);
        if (OLDER_MAGICS.contains(magic)) {
            throw GgufException.unsupported(file, "the GGML format that came before GGUF", "download a GGUF file");
        }
        if (!magic.equals(MAGIC)) {
            throw cursor.damaged("it does not begin with \"GGUF\"");
        }
    }

    /** Version 3 only added big-endian files. */
    private static void requireVersion(Path file, int version) {
        int swapped = Integer.reverseBytes(version);
        if (swapped >= 1 && swapped <= 3) {
            throw GgufException.unsupported(file, "big-endian GGUF", "download the little-endian file");
        }
        if (version != 2 && version != 3) {
            throw GgufException.unsupported(
                    file, "GGUF version " + Integer.toUnsignedString(version), "Headgate reads versions 2 and 3");
        }
    }

    /** The offset of the result counts from the start of the data. */
    private static GgufTensor readTensor(GgufFile source, Cursor cursor, int alignment) throws IOException {
        String name = cursor.string("the length of a tensor's name", MAX_NAME_BYTES);
        int rank = cursor.int32();
        if (rank < 1 || rank > MAX_RANK) {
            throw cursor.damaged("tensor " + quote(name) + " has " + Integer.toUnsignedString(rank) + " dimensions");
        }
        var shape = new ArrayList<Long>();
        long values = 1;
        for (int i = 0; i < rank; i++) {
            long size = cursor.int64();
            if (size < 1 || size > MAX_VALUES / values) {
                throw cursor.damaged(
                        "tensor " + quote(name) + " has the impossible size " + Long.toUnsignedString(size));
            }
            values *= size;
            shape.addFirst(size);
        }
        String type = typeName(cursor.int32());
        long offset = cursor.int64();
        if (offset < 0 || offset > MAX_OFFSET || offset % alignment != 0) {
            throw cursor.damaged(
                    "tensor " + quote(name) + " has the impossible offset " + Long.toUnsignedString(offset));
        }
        return new GgufTensor(name, type, shape, source, offset);
    }

    private static String typeName(int id) {
        boolean named = id >= 0 && id < TYPES.size() && !TYPES.get(id).equals("-");
        return named ? TYPES.get(id) : "number " + Integer.toUnsignedString(id);
    }
}
