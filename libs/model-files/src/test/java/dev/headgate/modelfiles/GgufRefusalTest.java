package dev.headgate.modelfiles;

import static dev.headgate.modelfiles.TestGguf.FIXTURES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A GGUF that is damaged, or that Headgate cannot run, gets one line that names the file and the cause. */
class GgufRefusalTest {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final long MAX_ALLOCATED_BYTES = 16 << 20;

    @TempDir
    Path folder;

    static Stream<Arguments> keys() {
        return Stream.of(
                Arguments.of("general.architecture", "gemma3", "the architecture \"gemma3\" is not supported"),
                Arguments.of("general.architecture", 7, "general.architecture is not a string"),
                Arguments.of("general.type", "adapter", "a GGUF of type \"adapter\""),
                Arguments.of("general.alignment", 0, "general.alignment must be an integer from 1"),
                Arguments.of("llama.attention.temperature_scale", 0.1f, "temperature_scale of 0.1"),
                Arguments.of("llama.expert_count", 8, "a mixture of 8 experts"),
                Arguments.of("llama.block_count", null, "it has no llama.block_count"),
                Arguments.of("llama.block_count", 1 << 30, "from 1 to 1024, not 1073741824"),
                Arguments.of("llama.attention.head_count_kv", List.of(1, 2), "head_count_kv has 2 items in place of 1"),
                Arguments.of("llama.attention.causal", false, "not causal"),
                Arguments.of("llama.attention.sliding_window", 8, "sliding-window"),
                Arguments.of("llama.rope.dimension_count", 2, "llama.rope.dimension_count of 2"),
                Arguments.of("llama.rope.freq_base", Float.NaN, "llama.rope.freq_base is NaN"),
                Arguments.of("llama.rope.scaling.type", "longrope", "RoPE scaling \"longrope\""),
                Arguments.of("tokenizer.ggml.model", "bert", "the tokenizer \"bert\""),
                Arguments.of("tokenizer.ggml.pre", "chameleon", "the pre-tokenizer \"chameleon\""),
                Arguments.of("tokenizer.ggml.pre", null, "without tokenizer.ggml.pre"),
                Arguments.of("tokenizer.ggml.token_type", List.of(1), "has 1 items in place of 3"),
                Arguments.of("tokenizer.ggml.eos_token_id", 3, "from 0 to 2, not 3"),
                Arguments.of("tokenizer.ggml.merges", List.of("b a"), "\"b a\", which does not join"));
    }

    @ParameterizedTest
    @MethodSource("keys")
    void keyIsRefusedByName(String key, Object value, String complaint) {
        TestGguf file = TestGguf.byteLevel("gpt-2", List.of("a", "b", "ab"), List.of(1, 1, 1), List.of("a b"));

        assertRefused(() -> use(file.with(key, value).open(folder)), complaint);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        blk.0.ffn_up.weight    | 11  | 32   | 256        | 1          | the type Q3_K of tensor blk.0.ffn_up.weight is not supported
        blk.0.ffn_up.weight    | 26  | 32   | 4          | 1          | the type I32 of tensor
        blk.0.ffn_up.weight    | 999 | 32   | 4          | 1          | the type number 999 of tensor
        blk.0.ffn_up.weight    | 12  | 32   | 32         | 8          | rows of 32 values, which do not fill blocks of Q4_K
        blk.0.ffn_up.weight    | 0   | 0    | 4          | 1          | overlaps another
        blk.0.ffn_up.weight    | 0   | 36   | 4          | 1          | the impossible offset 36
        blk.0.ffn_up.weight    | 0   | -32  | 4          | 1          | the impossible offset
        blk.0.ffn_up.weight    | 0   | 4096 | 4          | 1          | is truncated
        blk.0.ffn_up.weight    | 0   | 32   | 4294967296 | 4294967296 | the impossible size
        blk.0.attn_q.weight    | 0   | 32   | 4          | 6          | does not divide into rotary heads of 4
        blk.0.attn_qkv.weight  | 0   | 32   | 4          | 12         | tensor "blk.0.attn_qkv.weight" is not supported
        rope_freqs.weight      | 0   | 32   | 4          | 1          | is not 2 values of F32
        """)
    void tensorIsRefusedByName(String name, int type, long offset, long inputs, long outputs, String complaint) {
        TestGguf file =
                new TestGguf(2).tensor(name, type, offset, inputs, outputs).dataBytes(1024);

        assertRefused(() -> file.open(folder), complaint);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        0  | 3c68746d         | does not begin with "GGUF"
        0  | 746a6767         | the GGML format that came before GGUF
        4  | 01000000         | GGUF version 1 is not supported
        4  | 00000003         | big-endian GGUF
        8  | ffffffffffffffff | its number of tensors is 18446744073709551615
        16 | 0000000001000000 | its number of keys is 4294967296
        24 | ffffff7f00000000 | the length of a key is 2147483647
        52 | 0d000000         | has the unknown type 13
        56 | 0000000100000000 | is truncated
        """)
    void overwrittenHeaderIsRefused(int offset, String hex, String complaint) throws IOException {
        byte[] bytes = Files.readAllBytes(FIXTURES.resolve("sentencepiece.gguf"));
        byte[] patch = HexFormat.of().parseHex(hex);
        System.arraycopy(patch, 0, bytes, offset, patch.length);

        assertRefused(() -> open(bytes), complaint);
    }

    @Test
    void lfsPointerSaysHowToFetchTheFile() throws IOException {
        Files.writeString(folder.resolve("test.gguf"), "version https://git-lfs.github.com/spec/v1\nsize 12\n");

        assertRefused(() -> ModelFolder.local(folder), "run `git lfs pull`");
    }

    @Test
    void fileCutAnywhereIsCalledTruncated() throws IOException {
        byte[] whole = Files.readAllBytes(FIXTURES.resolve("sentencepiece.gguf"));
        int lastByte = (int) Checkpoint.open(open(whole)).tensors().stream()
                .mapToLong(tensor -> tensor.fileOffset() + tensor.byteSize() - 1)
                .max()
                .orElseThrow();
        var random = new Random(1);
        for (int length = 0; length < lastByte; length += length < 300 ? 1 : 1 + random.nextInt(200)) {
            byte[] cut = Arrays.copyOf(whole, length);
            assertRefused(() -> open(cut), "is truncated");
        }
        assertRefused(() -> open(Arrays.copyOf(whole, lastByte)), "is truncated");
    }

    @ParameterizedTest
    @ValueSource(strings = {"sentencepiece.gguf", "mixed.gguf"})
    void randomDamageIsEitherHarmlessOrReportedOnOneLineWithoutALargeAllocation(String fixture) throws IOException {
        byte[] whole = Files.readAllBytes(FIXTURES.resolve(fixture));
        ModelFolder sound = open(whole);
        use(sound);
        int headerBytes =
                (int) Checkpoint.open(sound).tensors().iterator().next().fileOffset();
        var random = new Random(1);
        int refused = 0;
        for (int round = 0; round < 450; round++) {
            byte[] damaged = whole.clone();
            // The vocabulary is most of a header, so two rounds in three aim at the keys before it or the tensors
            // after.
            int at = switch (round % 3) {
                case 0 -> random.nextInt(1000);
                case 1 -> headerBytes - 1 - random.nextInt(1000);
                default -> random.nextInt(headerBytes);
            };
            damaged[at] = (byte) (damaged[at] ^ (1 + random.nextInt(255)));
            long before = THREADS.getCurrentThreadAllocatedBytes();
            try {
                use(open(damaged));
            } catch (ModelFileException e) {
                assertThat(e.getMessage()).contains("test.gguf").hasLineCount(1).doesNotContain(".json");
                refused++;
            }
            assertThat(THREADS.getCurrentThreadAllocatedBytes() - before).isLessThan(MAX_ALLOCATED_BYTES);
        }
        assertThat(refused).isBetween(200, 449);
    }

    /** All that the router and a worker read. */
    private static void use(ModelFolder model) {
        model.generationConfig();
        ChatTemplate.load(model);
        Tokenizer.textOfTokens(model);
        try (var tokenizer = Tokenizer.load(model)) {
            tokenizer.decode(tokenizer.encode("The gate, né 水", true));
        }
        Checkpoint checkpoint = Checkpoint.open(model);
        checkpoint.tensors().forEach(tensor -> checkpoint.map(tensor).close());
    }

    private ModelFolder open(byte[] bytes) throws IOException {
        return ModelFolder.local(Files.write(folder.resolve("test.gguf"), bytes));
    }

    private static void assertRefused(ThrowingCallable action, String complaint) {
        assertThatThrownBy(action)
                .isInstanceOf(ModelFileException.class)
                .hasMessageContainingAll("test.gguf", complaint)
                .hasMessageNotContaining(".json");
    }
}
