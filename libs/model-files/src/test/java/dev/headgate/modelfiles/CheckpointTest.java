package dev.headgate.modelfiles;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CheckpointTest {
    private static final String SINGLE = "model.safetensors";
    private static final String TENSOR_A = "'a': {'dtype': 'F16', 'shape': [2], 'data_offsets': [0, 4]}";
    private static final String TENSOR_B = "'b': {'dtype': 'F32', 'shape': [], 'data_offsets': [4, 8]}";

    @TempDir
    Path folder;

    @Test
    void describesTheTensorsOfARealFile() {
        Checkpoint checkpoint = Checkpoint.open(TestFolders.fixture("llama"));
        TensorInfo embedding = checkpoint.find("model.embed_tokens.weight").orElseThrow();

        assertThat(embedding.type()).isEqualTo(TensorType.BF16);
        assertThat(embedding.shape()).containsExactly(512L, 256L);
        assertThat(embedding.byteSize()).isEqualTo(512 * 256 * 2);
        assertThat(checkpoint.find("lm_head.weight")).isEmpty();
    }

    @Test
    void mappingCoversOneTensorAndEndsOnClose() throws IOException {
        write(SINGLE, TENSOR_B + ", '__metadata__': {'format': 'pt'}, " + TENSOR_A, 8);
        Checkpoint checkpoint = open();

        MappedTensor mapped = checkpoint.map(checkpoint.find("b").orElseThrow());
        assertThat(mapped.data().toArray(JAVA_BYTE)).containsExactly(4, 5, 6, 7);
        assertThat(mapped.data().isReadOnly()).isTrue();
        mapped.close();

        assertThat(mapped.data().scope().isAlive()).isFalse();
        assertThat(checkpoint.tensors()).extracting(TensorInfo::name).containsExactly("a", "b");
    }

    @Test
    void shardsReadAsOneCheckpoint() throws IOException {
        write("one.safetensors", TENSOR_A, 4);
        write("two.safetensors", "'b': {'dtype': 'BF16', 'shape': [3], 'data_offsets': [0, 6]}", 6);
        index("'a': 'one.safetensors', 'b': 'two.safetensors'");
        Checkpoint checkpoint = open();

        assertThat(checkpoint.tensors()).extracting(TensorInfo::name).containsExactly("a", "b");
        try (var mapped = checkpoint.map(checkpoint.find("b").orElseThrow())) {
            assertThat(mapped.data().toArray(JAVA_BYTE)).containsExactly(0, 1, 2, 3, 4, 5);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
        'a': 'one.safetensors', 'b': 'gone.safetensors' | gone.safetensors is missing
        'a': 'one.safetensors', 'b': 'one.safetensors'  | lacks tensor b
        'a': 'one.safetensors', 'b': 'copy.safetensors' | tensor a is also in
        'a': '../one.safetensors'                       | in the same folder
        """)
    void indexThatDisagreesWithItsShardsIsRefused(String weightMap, String complaint) throws IOException {
        write("one.safetensors", TENSOR_A, 4);
        write("copy.safetensors", TENSOR_A, 4);
        index(weightMap);

        assertRefused(complaint);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
        'F32' | [2]                      | [4, 8]  | 8  | takes 8 bytes, but its offsets span 4
        'F32' | [1]                      | [2, 6]  | 6  | overlaps another
        'F32' | [1]                      | [6, 10] | 10 | follows a gap
        'F32' | [1]                      | [4, 8]  | 9  | 1 bytes follow its last tensor
        'F32' | [-1]                     | [4, 8]  | 8  | no valid shape
        'F32' | [1]                      | [4]     | 8  | no valid data_offsets
        'F32' | [4294967296, 4294967296] | [4, 4]  | 4  | impossibly large
        'Q4'  | [1]                      | [4, 8]  | 8  | unknown type
        'Q8_0'| [32]                     | [4, 38] | 38 | unknown type
        F32   | [1]                      | [4, 8]  | 8  | invalid JSON
        """)
    void inconsistentHeaderIsRefused(String type, String shape, String offsets, int dataBytes, String complaint)
            throws IOException {
        write(
                SINGLE,
                TENSOR_A + ", 'b': {'dtype': %s, 'shape': %s, 'data_offsets': %s}".formatted(type, shape, offsets),
                dataBytes);

        assertRefused(complaint);
    }

    @Test
    void fileCutAtAnyByteIsCalledTruncated() throws IOException {
        byte[] whole = write(SINGLE, TENSOR_A + ", " + TENSOR_B, 8);
        for (int length = 0; length < whole.length; length++) {
            Files.write(folder.resolve(SINGLE), Arrays.copyOf(whole, length));
            assertRefused("model.safetensors is truncated");
        }
    }

    @Test
    void randomDamageIsEitherHarmlessOrReportedOnOneLine() throws IOException {
        byte[] whole = write(SINGLE, TENSOR_A + ", " + TENSOR_B, 8);
        var random = new Random(1);
        for (int round = 0; round < 500; round++) {
            byte[] damaged = whole.clone();
            damaged[random.nextInt(damaged.length)] = (byte) random.nextInt();
            Files.write(folder.resolve(SINGLE), damaged);
            try {
                assertThat(open().tensors()).extracting(TensorInfo::byteSize).containsExactly(4L, 4L);
            } catch (ModelFileException e) {
                assertThat(e.getMessage()).contains(SINGLE).hasLineCount(1);
            }
        }
    }

    @Test
    void lfsPointerSaysHowToFetchTheWeights() throws IOException {
        Files.writeString(folder.resolve(SINGLE), "version https://git-lfs.github.com/spec/v1\nsize 12\n");

        assertRefused("run `git lfs pull`");
    }

    @Test
    void numberedShardsNeedNoIndexIfAllAreThere() throws IOException {
        write("model-00001-of-00002.safetensors", TENSOR_A, 4);
        assertRefused("has 1 of the shards that model-00001-of-00002.safetensors belongs with");

        write("model-00002-of-00002.safetensors", TENSOR_A.replace("'a'", "'b'"), 4);
        assertThat(open().tensors()).extracting(TensorInfo::name).containsExactly("a", "b");
    }

    @Test
    void folderWithoutSafetensorsIsRefused() {
        assertRefused("only safetensors and GGUF weights can be loaded");
    }

    private void assertRefused(String complaint) {
        assertThatThrownBy(this::open).isInstanceOf(ModelFileException.class).hasMessageContaining(complaint);
    }

    private Checkpoint open() {
        return Checkpoint.open(TestFolders.with(folder, Map.of()));
    }

    private void index(String weightMap) throws IOException {
        Files.writeString(
                folder.resolve(SINGLE + ".index.json"), ("{'weight_map': {" + weightMap + "}}").replace('\'', '"'));
    }

    /** The data bytes count up from zero. */
    private byte[] write(String name, String entries, int dataBytes) throws IOException {
        byte[] header = ("{" + entries + "}").replace('\'', '"').getBytes(UTF_8);
        byte[] bytes = new byte[Long.BYTES + header.length + dataBytes];
        var file = ByteBuffer.wrap(bytes)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putLong(header.length)
                .put(header);
        for (int i = 0; i < dataBytes; i++) {
            file.put((byte) i);
        }
        Files.write(folder.resolve(name), bytes);
        return bytes;
    }
}
