package dev.headgate.engine.disk;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.jimfs.Configuration;
import com.google.common.jimfs.Jimfs;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.TokenChain;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DiskStoreTest {
    private static final int BLOCK_BYTES = 10_000;
    private static final long SPACE = 0x0123456789abcdefL;

    @TempDir
    Path folder;

    private final Set<PrefixHash> heard = new HashSet<>();

    private static long capacity(int blocks) {
        return DiskStore.leastCapacity(
                LongStream.generate(() -> BLOCK_BYTES).limit(blocks).toArray());
    }

    private DiskStore open(int blocks, long space) throws IOException {
        var store = new DiskStore(folder, capacity(blocks), space, (key, entered) -> {
            if (entered) {
                heard.add(key);
            } else {
                heard.remove(key);
            }
        });
        store.open();
        return store;
    }

    private static PrefixHash key(int block) {
        return PrefixHash.EMPTY.within("block " + block);
    }

    private static byte[] content(int block) {
        byte[] bytes = new byte[BLOCK_BYTES];
        new SplittableRandom(block).nextBytes(bytes);
        return bytes;
    }

    private static void write(DiskStore store, int... blocks) throws IOException {
        for (int block : blocks) {
            store.write(key(block), block, List.of(MemorySegment.ofArray(content(block))), true);
        }
    }

    /** The blocks below 1,000 that it lists, each of which must read back whole. */
    private static List<Integer> held(DiskStore store) {
        List<Integer> blocks = IntStream.range(0, 1_000)
                .filter(block -> store.contains(key(block)))
                .boxed()
                .toList();
        assertThat(blocks).allMatch(block -> reads(store, block));
        return blocks;
    }

    private static boolean reads(DiskStore store, int block) {
        byte[] bytes = new byte[BLOCK_BYTES];
        OptionalInt seal = store.read(key(block), List.of(MemorySegment.ofArray(bytes)));
        seal.ifPresent(found -> {
            assertThat(found).isEqualTo(block);
            assertThat(bytes).isEqualTo(content(block));
        });
        return seal.isPresent();
    }

    private Path file(int block) {
        return new CacheFolder(folder).file(new BlockName(SPACE, key(block)));
    }

    private List<Path> files() throws IOException {
        try (Stream<Path> all = Files.walk(folder)) {
            return all.filter(Files::isRegularFile).toList();
        }
    }

    private long bytes() throws IOException {
        long total = 0;
        for (Path file : files()) {
            total += Math.ceilDiv(Files.size(file), 4096) * 4096;
        }
        return total;
    }

    @Test
    void theLeastRecentlyUsedGoesFirstAlsoAfterARestart() throws IOException {
        DiskStore store = open(3, SPACE);
        write(store, 1, 2, 3);
        store.touch(List.of(key(1), key(9)));

        DiskStore restarted = open(3, SPACE);
        write(restarted, 4);

        assertThat(held(restarted)).containsExactly(1, 3, 4);
        assertThat(held(open(2, SPACE))).containsExactly(1, 4);
    }

    @Test
    void workersShareOneCapAndEachOthersBlocksThroughRewritesOfTheJournal() throws IOException {
        List<DiskStore> stores = List.of(open(20, SPACE), open(20, SPACE));
        DiskStore otherModel = open(20, 7);
        write(otherModel, 0, 1);
        var random = new SplittableRandom(1);

        for (int block = 0; block < 700; block++) {
            write(stores.get(random.nextInt(2)), block);
            assertThat(block % 50 > 0 || bytes() <= capacity(20)).isTrue();
        }

        for (DiskStore store : List.of(stores.get(0), stores.get(1), otherModel)) {
            store.refresh();
        }
        List<Integer> newest = IntStream.range(680, 700).boxed().toList();
        assertThat(stores).allSatisfy(store -> assertThat(held(store)).isEqualTo(newest));
        assertThat(held(otherModel)).isEmpty();
        assertThat(heard)
                .containsExactlyInAnyOrderElementsOf(
                        newest.stream().map(DiskStoreTest::key).toList());
        assertThat(Files.size(folder.resolve("kv-blocks/journal"))).isLessThan(700 * 32);
    }

    @Test
    void twoThreadsThatWriteAtOnceKeepTheCap() throws Exception {
        List<CompletableFuture<Void>> writers = IntStream.range(0, 2)
                .mapToObj(first -> CompletableFuture.runAsync(
                        () -> {
                            try {
                                var store = new DiskStore(folder, capacity(10), SPACE, (_, _) -> {});
                                write(
                                        store,
                                        IntStream.range(100 * first, 100 * first + 150)
                                                .toArray());
                            } catch (IOException e) {
                                throw new UncheckedIOException(e);
                            }
                        },
                        task -> new Thread(task).start()))
                .toList();
        writers.forEach(CompletableFuture::join);

        assertThat(files()).filteredOn(file -> file.toString().endsWith(".kv")).hasSize(10);
        assertThat(held(open(10, SPACE))).hasSize(10);
    }

    @Test
    void anyChangeToAFileMakesItAMiss() throws IOException {
        DiskStore store = open(3, SPACE);
        write(store, 1, 2);
        byte[] whole = Files.readAllBytes(file(1));

        for (int at : IntStream.concat(IntStream.rangeClosed(0, BlockFile.HEADER_BYTES), IntStream.of(whole.length - 1))
                .toArray()) {
            byte[] flipped = whole.clone();
            flipped[at] ^= 1;
            Files.write(file(1), flipped);
            assertThat(reads(store, 1)).as("flipped at %d", at).isFalse();
            Files.write(file(1), Arrays.copyOf(whole, at));
            assertThat(reads(store, 1)).as("cut at %d", at).isFalse();
        }
        Files.copy(file(2), file(1), StandardCopyOption.REPLACE_EXISTING);
        assertThat(reads(store, 1)).as("another's file").isFalse();
    }

    @Test
    void aWellFormedFileOfAnotherVersionIsAMiss() throws IOException {
        write(open(3, SPACE), 1);
        ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(file(1))).putInt(4, 2);
        var crc = new CRC32C();
        crc.update(bytes.array(), 0, BlockFile.HEADER_BYTES - 4);
        crc.update(content(1));
        Files.write(
                file(1),
                bytes.putInt(BlockFile.HEADER_BYTES - 4, (int) crc.getValue()).array());

        assertThat(reads(open(3, SPACE), 1)).isFalse();
    }

    @ParameterizedTest
    @ValueSource(ints = {-1, 0, 7, 16, 40, 60})
    void aLostOrTornJournalLosesNoBlock(int keptBytes) throws IOException {
        DiskStore store = open(4, SPACE);
        write(store, 1, 2, 3);
        Path journal = folder.resolve("kv-blocks/journal");
        if (keptBytes < 0) {
            Files.delete(journal);
        } else {
            Files.write(journal, Arrays.copyOf(Files.readAllBytes(journal), keptBytes));
        }

        write(store, 4);

        assertThat(held(store)).containsExactly(1, 2, 3, 4);
        assertThat(held(open(4, SPACE))).containsExactly(1, 2, 3, 4);
    }

    @Test
    void aFolderThatIsDeletedIsNoticedWithoutAWrite() throws IOException {
        DiskStore store = open(3, SPACE);
        write(store, 1, 2);
        for (Path file : files()) {
            Files.delete(file);
        }

        store.refresh();

        assertThat(store.usedBytes()).isZero();
        assertThat(heard).isEmpty();
    }

    @Test
    void whatAKillInMidWriteLeavesIsClearedAway() throws IOException {
        write(open(3, SPACE), 1, 2);
        Files.move(file(2), new CacheFolder(folder).draft());

        assertThat(held(open(3, SPACE))).containsExactly(1);
        assertThat(new CacheFolder(folder).draft()).doesNotExist();
    }

    @Test
    void aFileSystemThatFillsUpKeepsTheNewestAndRecovers() throws IOException {
        try (FileSystem small = Jimfs.newFileSystem(Configuration.unix().toBuilder()
                .setAttributeViews("basic", "posix")
                .setBlockSize(4096)
                .setMaxSize(20 * 4096)
                .build())) {
            folder = small.getPath("/cache");
            DiskStore store = open(100, SPACE);
            write(store, IntStream.range(0, 30).toArray());
            assertThat(held(store)).hasSizeBetween(4, 6).endsWith(29);

            store.clear();
            Path others = small.getPath("/others");
            Files.write(
                    others, new byte[Math.toIntExact(Files.getFileStore(folder).getUsableSpace())]);
            assertThatThrownBy(() -> write(store, 30)).isInstanceOf(IOException.class);

            Files.delete(others);
            write(store, 31);
            assertThat(held(store)).containsExactly(31);
        }
    }

    @Test
    void itsFilesArePrivateAndClearingLeavesWhatIsNotItsOwn() throws IOException {
        Path notes = Files.writeString(folder.resolve("notes.kv"), "mine");
        DiskStore store = open(5, SPACE);
        write(store, 1, 2);
        write(open(5, 7), 3);

        assertThat(Files.getPosixFilePermissions(file(1).getParent()))
                .isEqualTo(PosixFilePermissions.fromString("rwx------"));
        for (Path file : files()) {
            assertThat(file.equals(notes)
                            || PosixFilePermissions.toString(Files.getPosixFilePermissions(file))
                                    .equals("rw-------"))
                    .as(file.toString())
                    .isTrue();
        }
        store.clear();

        assertThat(held(store)).isEmpty();
        assertThat(held(open(5, 7))).containsExactly(3);
        assertThat(notes).hasContent("mine");
    }

    /** What users have stored must open in every later release, so these values never change. */
    @Test
    void formatVersionOneOpens() throws IOException {
        var layout = new CacheLayout(
                2, List.of(new CacheLayout.Group("kv", "bf16", 1, 1, 2)), new CacheLayout.Tail("f32", 1, 4));
        long space = new Fingerprint(99, "config", "weights", "numerics", layout).space();
        PrefixHash key = new TokenChain(
                        2, PrefixHash.EMPTY.within("salt").within("default"), new int[] {1, 2, 3, 4}, new int[0])
                .key(Block.Kind.TAIL, 1);
        byte[] bytes = {1, 2, 3, 4};
        int seal = new KvPool(new PoolShape(layout, 0, 1), MemorySegment.ofArray(bytes)).seals(Block.Kind.TAIL, 0)[0];
        Path blocks = Files.createDirectory(folder.resolve("kv-blocks"));
        Files.write(
                blocks.resolve("b560f9a280dc5b60-3a580a8fb4cb102ac2134e2ba13f9700.kv"),
                HexFormat.of()
                        .parseHex(
                                "48474b5600000001b560f9a280dc5b603a580a8fb4cb102ac2134e2ba13f970029308d137bdd7a0d01020304"));
        Files.write(
                blocks.resolve("journal"),
                HexFormat.of()
                        .parseHex(
                                "48474b4a00000001e9d4b52aa1dc2cebb560f9a280dc5b603a580a8fb4cb102ac2134e2ba13f97000000002ce060ef1f"));

        var store = new DiskStore(folder, capacity(1), space, (_, _) -> {});
        store.refresh();

        assertThat(store.contains(key)).as("from the journal alone").isTrue();
        byte[] read = new byte[bytes.length];
        assertThat(store.read(key, List.of(MemorySegment.ofArray(read)))).hasValue(seal);
        assertThat(read).isEqualTo(bytes);
    }
}
