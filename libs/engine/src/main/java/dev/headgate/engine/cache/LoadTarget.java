package dev.headgate.engine.cache;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.cache.Tier;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The one way by which a load's bytes reach the device. Once it is closed no more can, however late a disk or a peer
 * answers, so the slots need no quarantine.
 */
final class LoadTarget {
    /** One block to load. For a recurrent state, {@code page} is the one at whose end it was saved. */
    record Part(Block.Kind kind, int page, PrefixHash key, Tier tier) {}

    /** @param written with their seals, in the order of their arrival */
    record Result(Map<Part, Integer> written, List<Part> damaged) {}

    private final KvPool pool;
    private final Slots slots;
    private final Result result = new Result(new LinkedHashMap<>(), new ArrayList<>());
    private volatile boolean closed;

    LoadTarget(KvPool pool, Slots slots) {
        this.pool = pool;
        this.slots = slots;
    }

    boolean open() {
        return !closed;
    }

    /** Copies the block in, and checks what the device then holds. False if that is not what was sealed. */
    synchronized boolean write(Part part, List<MemorySegment> pieces, int seal) {
        if (closed) {
            return true;
        }
        int slot = slots.of(part.kind(), part.page());
        pool.restore(part.kind(), slot, pieces);
        if (pool.seals(part.kind(), slot)[0] != seal) {
            reject(part);
            return false;
        }
        result.written().put(part, seal);
        return true;
    }

    synchronized void reject(Part part) {
        if (!closed) {
            result.damaged().add(part);
        }
    }

    /** Waits at most for the copy of one block. */
    Result close() {
        closed = true;
        synchronized (this) {
            return result;
        }
    }
}
