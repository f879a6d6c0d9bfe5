package dev.headgate.modelfiles;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Writes a small llama whose keys and tensors a test may change. */
final class TestGguf {
    static final Path FIXTURES = Path.of(System.getProperty("headgate.root"), "fixtures", "gguf");
    static final int F32 = 0;

    private static final int WIDTH = 4;

    /** @param sizes in the file's order, inputs first */
    private record Tensor(int type, long offset, List<Long> sizes) {}

    private final Map<String, Object> keys = new LinkedHashMap<>();
    private final Map<String, Tensor> tensors = new LinkedHashMap<>();
    private int dataBytes;
    private byte filling;

    TestGguf(int vocabulary) {
        with("general.architecture", "llama");
        with("llama.context_length", 64);
        with("llama.block_count", 1);
        with("llama.embedding_length", WIDTH);
        with("llama.feed_forward_length", WIDTH);
        with("llama.attention.head_count", 1);
        with("llama.attention.layer_norm_rms_epsilon", 1e-5f);
        dataBytes = Math.ceilDiv(vocabulary * WIDTH * Float.BYTES, 32) * 32;
        tensor("token_embd.weight", F32, 0, WIDTH, vocabulary);
    }

    static TestGguf byteLevel(String pre, List<String> tokens, List<Integer> types, List<String> merges) {
        return new TestGguf(tokens.size())
                .with("tokenizer.ggml.model", "gpt2")
                .with("tokenizer.ggml.pre", pre)
                .with("tokenizer.ggml.tokens", tokens)
                .with("tokenizer.ggml.token_type", types)
                .with("tokenizer.ggml.merges", merges);
    }

    /** @param value null removes the key */
    TestGguf with(String key, Object value) {
        keys.compute(key, (_, _) -> value);
        return this;
    }

    TestGguf tensor(String name, int type, long offset, long... sizes) {
        tensors.put(name, new Tensor(type, offset, Arrays.stream(sizes).boxed().toList()));
        return this;
    }

    TestGguf dataBytes(int bytes) {
        dataBytes = bytes;
        return this;
    }

    TestGguf filledWith(int dataByte) {
        filling = (byte) dataByte;
        return this;
    }

    ModelFolder open(Path folder) {
        var out = new ByteArrayOutputStream();
        out.writeBytes("GGUF".getBytes(UTF_8));
        integer(out, 3, 4);
        integer(out, tensors.size(), 8);
        integer(out, keys.size(), 8);
        keys.forEach((key, value) -> {
            value(out, key);
            integer(out, type(value), 4);
            value(out, value);
        });
        tensors.forEach((name, tensor) -> {
            value(out, name);
            integer(out, tensor.sizes().size(), 4);
            tensor.sizes().forEach(size -> integer(out, size, 8));
            integer(out, tensor.type(), 4);
            integer(out, tensor.offset(), 8);
        });
        byte[] rest = new byte[Math.floorMod(-out.size(), 32) + dataBytes];
        Arrays.fill(rest, filling);
        out.writeBytes(rest);
        try {
            return ModelFolder.local(Files.write(folder.resolve("test.gguf"), out.toByteArray()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static int type(Object value) {
        return switch (value) {
            case Integer _ -> 5;
            case Float _ -> 6;
            case Boolean _ -> 7;
            case String _ -> 8;
            default -> 9;
        };
    }

    private static void value(ByteArrayOutputStream out, Object value) {
        switch (value) {
            case Integer number -> integer(out, number, 4);
            case Float number -> integer(out, Float.floatToIntBits(number), 4);
            case Boolean flag -> out.write(flag ? 1 : 0);
            case String text -> {
                integer(out, text.getBytes(UTF_8).length, 8);
                out.writeBytes(text.getBytes(UTF_8));
            }
            case List<?> items -> {
                integer(out, type(items.isEmpty() ? "" : items.getFirst()), 4);
                integer(out, items.size(), 8);
                items.forEach(item -> value(out, item));
            }
            default -> throw new IllegalArgumentException(value.toString());
        }
    }

    private static void integer(ByteArrayOutputStream out, long value, int bytes) {
        for (int i = 0; i < bytes; i++) {
            out.write((int) (value >>> (8 * i)));
        }
    }
}
