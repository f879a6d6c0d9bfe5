package dev.headgate.runtime.cpu.product;

import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Quantized;
import dev.headgate.runtime.WeightFormat;
import java.lang.foreign.MemorySegment;

/** How one format's weights lie in a panel of 32 outputs. A panel is given by its address. */
public sealed interface PanelLayout permits LinePanels, PairPanels, BlockPanels {
    /** Raised whenever the bytes of any layout change, since packed weights are kept on disk. */
    int VERSION = 1;

    /** Also the name of its format in the C library, if that has one. */
    String name();

    long panelBytes(int inputs);

    /** Copies one output's row, as a checkpoint stores it, into a column. */
    void pack(MemorySegment row, int inputs, long panel, int column);

    /** Reads a column's weights back. */
    void unpack(long panel, int column, int inputs, float[] to, int at);

    static PanelLayout of(WeightFormat format) {
        return switch (format) {
            case ElementType _, Packing _ -> new LinePanels(format);
            case Quantized _ -> BlockPanels.INT8;
            case BlockFormat blocks -> BlockPanels.valueOf(blocks.name());
        };
    }
}
