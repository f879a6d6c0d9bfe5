package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class KeyPiecesTest {
    @Test
    void noPieceOfAMixedBatchHasOverTwiceTheMeanKeys() {
        var random = new SplittableRandom(1);
        for (int rows : List.of(1, 2, 34, 64, 100, 256)) {
            List<KeyPieces.Single> singles = IntStream.range(0, rows)
                    .mapToObj(row -> new KeyPieces.Single(row, row % 30 == 0 ? 100_000 : random.nextInt(2000)))
                    .toList();
            List<KeyPieces.Piece> pieces = KeyPieces.cut(singles, KeyPieces.Reach.of(Integer.MAX_VALUE, 0, 0));
            double mean = singles.stream().mapToDouble(KeyPieces.Single::length).sum() / pieces.size();

            assertThat(pieces)
                    .hasSizeLessThanOrEqualTo(KeyPieces.room(rows))
                    .allMatch(piece -> singles.get(piece.row()).length() <= 2 * mean * piece.splits());
            assertThat(pieces).filteredOn(piece -> piece.split() == 0).hasSize(rows);
        }
    }

    @Test
    void thePiecesThatLeavePartialSumsFitTheirBuffer() {
        List<KeyPieces.Single> singles = IntStream.range(0, 4096)
                .mapToObj(row -> new KeyPieces.Single(row, row < 3841 ? 0 : 10_000))
                .toList();
        assertThat(KeyPieces.cut(singles, KeyPieces.Reach.of(Integer.MAX_VALUE, 0, 0)).stream()
                        .skip(KeyPieces.MOST_PARTIAL))
                .isNotEmpty()
                .allMatch(piece -> piece.splits() == 1);
    }
}
