package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Meeting;
import dev.headgate.runtime.Shard;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import org.bytedeco.cuda.global.nccl;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.javacpp.IntPointer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;

/** Collectives between the GPUs of one process. They are queued like kernels, and can be part of a graph. */
final class Nccl implements Collectives {
    /** The first release for CUDA 13. */
    private static final int OLDEST_VERSION = 2_27_07;

    private final Cuda cuda;
    private final Shard rank;
    private final Meeting meeting;

    private final Communicator<ncclComm> communicator;

    private Nccl(Cuda cuda, Shard rank, Meeting meeting, ncclComm communicator) {
        this.cuda = cuda;
        this.rank = rank;
        this.meeting = meeting;
        this.communicator = new Communicator<>(communicator);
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
    public void queueTogether(Runnable queueing) {
        meeting.together(rank, queueing);
    }

    @Override
    public <T> T betweenExchanges(Supplier<T> call) {
        return meeting.between(call);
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
        communicator.call(own -> {
            cuda.bindThread();
            check(name, function.applyAsInt(own));
        });
    }

    /** Ends the kernels that wait for the failed rank. Its own error adds nothing to the one that caused it. */
    @Override
    public void abort() {
        meeting.cancel();
        communicator.free(nccl::ncclCommAbort);
    }

    @Override
    public void close() {
        communicator.free(own -> check("ncclCommDestroy", nccl.ncclCommDestroy(own)));
    }

    private static void check(String name, int status) {
        if (status != nccl.ncclSuccess) {
            throw new CudaException(
                    name + " failed: " + nccl.ncclGetErrorString(status).getString());
        }
    }
}
