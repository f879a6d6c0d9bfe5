package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Meeting;
import dev.headgate.runtime.Shard;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import org.bytedeco.cuda.global.nccl;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.javacpp.IntPointer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;
import org.jspecify.annotations.Nullable;

/** Collectives between the GPUs of one process. They are queued like kernels, and can be part of a graph. */
final class Nccl implements Collectives {
    /** The first release for CUDA 13. */
    private static final int OLDEST_VERSION = 2_27_07;

    private final Cuda cuda;
    private final Shard rank;
    private final Meeting meeting;

    /** Null once NCCL has freed it. */
    private final AtomicReference<@Nullable ncclComm> communicator;
    /** Held during a call, so that an abort does not free what a call is just about to use. */
    private final ReentrantLock calling = new ReentrantLock();

    private Nccl(Cuda cuda, Shard rank, Meeting meeting, ncclComm communicator) {
        this.cuda = cuda;
        this.rank = rank;
        this.meeting = meeting;
        this.communicator = new AtomicReference<>(communicator);
    }

    static List<Collectives> connect(List<Cuda> gpus, int[] ordinals) {
        int version = version();
        if (version < OLDEST_VERSION) {
            throw new CudaException("NCCL " + version + " is too old: " + OLDEST_VERSION + " or newer is needed");
        }
        var meeting = new Meeting(gpus.size());
        try (var handles = new PointerPointer<ncclComm>(gpus.size());
                var devices = new IntPointer(ordinals)) {
            check("ncclCommInitAll", nccl.ncclCommInitAll(handles, ordinals.length, devices));
            return IntStream.range(0, gpus.size())
                    .<Collectives>mapToObj(i ->
                            new Nccl(gpus.get(i), new Shard(i, gpus.size()), meeting, new ncclComm(handles.get(i))))
                    .toList();
        }
    }

    /** As NCCL encodes it: 22707 is 2.27.7. */
    static int version() {
        int[] version = {0};
        try {
            check("ncclGetVersion", nccl.ncclGetVersion(version));
        } catch (LinkageError e) {
            throw new CudaException("several GPUs in one worker need libnccl.so.2 on the library path", e);
        }
        return version[0];
    }

    @Override
    public Shard rank() {
        return rank;
    }

    @Override
    public void meet() {
        meeting.attend();
    }

    @Override
    public void sum(MemorySegment values, ElementType type, long stream) {
        Pointer at = NvidiaCuda.at(values.address());
        int dataType = type == ElementType.FLOAT32 ? nccl.ncclFloat32 : nccl.ncclBfloat16;
        call(
                "ncclAllReduce",
                own -> nccl.ncclAllReduce(
                        at,
                        at,
                        values.byteSize() / type.bytes(),
                        dataType,
                        nccl.ncclSum,
                        own,
                        NvidiaCuda.stream(stream)));
    }

    @Override
    public void gather(MemorySegment runs, long stream) {
        long bytes = runs.byteSize() / rank.count();
        call(
                "ncclAllGather",
                own -> nccl.ncclAllGather(
                        NvidiaCuda.at(runs.address() + rank.index() * bytes),
                        NvidiaCuda.at(runs.address()),
                        bytes,
                        nccl.ncclUint8,
                        own,
                        NvidiaCuda.stream(stream)));
    }

    private void call(String name, ToIntFunction<ncclComm> function) {
        calling.lock();
        try {
            ncclComm own = communicator.get();
            if (own == null) {
                throw new CudaException("another rank failed");
            }
            cuda.bindThread();
            check(name, function.applyAsInt(own));
        } finally {
            calling.unlock();
        }
    }

    /** Ends the kernels that wait for the failed rank. Its own error adds nothing to the one that caused it. */
    @Override
    public void abort() {
        meeting.cancel();
        boolean locked = false;
        try {
            // A call that takes longer is waiting for the failed rank, and only the abort can end it.
            locked = calling.tryLock(1, TimeUnit.SECONDS);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
        try {
            Optional.ofNullable(communicator.getAndSet(null)).ifPresent(nccl::ncclCommAbort);
        } finally {
            if (locked) {
                calling.unlock();
            }
        }
    }

    @Override
    public void close() {
        Optional.ofNullable(communicator.getAndSet(null))
                .ifPresent(own -> check("ncclCommDestroy", nccl.ncclCommDestroy(own)));
    }

    private static void check(String name, int status) {
        if (status != nccl.ncclSuccess) {
            throw new CudaException(
                    name + " failed: " + nccl.ncclGetErrorString(status).getString());
        }
    }
}
