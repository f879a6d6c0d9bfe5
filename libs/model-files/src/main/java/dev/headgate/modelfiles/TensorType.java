package dev.headgate.modelfiles;

/** The element types of safetensors and the block types of GGUF, under the names that those formats give them. */
public enum TensorType {
    BF16(16),
    F16(16),
    F32(32),
    F64(64),
    F8_E4M3(8),
    F8_E4M3FNUZ(8),
    F8_E5M2(8),
    F8_E5M2FNUZ(8),
    F8_E8M0(8),
    F6_E2M3(6),
    F6_E3M2(6),
    F4(4),
    C64(64),
    BOOL(8),
    I8(8),
    I16(16),
    I32(32),
    I64(64),
    U8(8),
    U16(16),
    U32(32),
    U64(64),
    Q8_0(32, 34),
    Q4_0(32, 18),
    Q4_1(32, 20),
    Q5_0(32, 22),
    Q5_1(32, 24),
    Q4_K(256, 144),
    Q5_K(256, 176),
    Q6_K(256, 210),
    IQ4_NL(32, 18),
    IQ4_XS(256, 136),
    MXFP4(32, 17);

    private final int blockValues;
    private final int blockBits;

    TensorType(int bits) {
        this.blockValues = 1;
        this.blockBits = bits;
    }

    TensorType(int blockValues, int blockBytes) {
        this.blockValues = blockValues;
        this.blockBits = blockBytes * Byte.SIZE;
    }

    /** Of one element. A block type has no whole number of them, and throws: use {@link #bytes}. */
    public int bits() {
        if (blockValues > 1) {
            throw new IllegalStateException(this + " is stored in blocks, not value by value");
        }
        return blockBits;
    }

    /** How many consecutive values of a row are stored together. It is 1 for an element type. */
    public int blockValues() {
        return blockValues;
    }

    /** What so many values take. They must fill whole blocks. */
    public long bytes(long values) {
        if (values % blockValues != 0) {
            throw new IllegalArgumentException(values + " values do not fill blocks of " + this);
        }
        return Math.ceilDiv(Math.multiplyExact(values / blockValues, blockBits), Byte.SIZE);
    }
}
