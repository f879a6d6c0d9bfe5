package dev.headgate.runtime;

import java.util.Objects;

/** The recurrent states of a gated delta net, which start at {@code firstByte} of {@code memory}. */
public record DeltaState(DeltaShape shape, PoolBounds bounds, long firstByte, Device.Memory memory) {
    public DeltaState {
        Objects.checkFromIndexSize(firstByte, bounds.tails() * shape.headBytes() * shape.keyHeads(), memory.bytes());
    }
}
