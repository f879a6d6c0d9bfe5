package dev.headgate.protocol.transport;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** The functions of libucp that one-sided reads need. Handles are UCX's own pointers; layouts are the same since 1.13. */
@SuppressWarnings("restricted")
final class Libucp {
    static final int OK = 0;
    static final int IN_PROGRESS = 1;

    private static final int OLDEST_MINOR = 13;
    private static final int LAST_ERROR = -100;
    private static final int STRUCT_BYTES = 512;
    private static final int MAX_ARGUMENTS = 6;
    private static final long FEATURES_RMA_AND_WAKEUP = 1 << 1 | 1 << 4;
    private static final int THREADS_SERIALIZED = 1;
    private static final int HANDLE_PEER_ERRORS = 1;
    private static final int LOCAL_ACCESS_AND_REMOTE_READ = 1 | 1 << 1 | 1 << 8;
    private static final int MEMORY_TYPE_CUDA = 1;
    private static final short POLLIN = 1;

    /** Every argument and result is an integer or a pointer in a register, so one signature serves them all. */
    private final MethodHandle invoker = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(
                    JAVA_LONG, Collections.nCopies(MAX_ARGUMENTS, JAVA_LONG).toArray(MemoryLayout[]::new)));

    private final Map<String, MemorySegment> functions = new ConcurrentHashMap<>();
    private SymbolLookup symbols = Linker.nativeLinker().defaultLookup();

    Libucp() {
        try (Arena arena = Arena.ofConfined()) {
            // UCX would take over SIGSEGV, which the JVM uses for null checks, and SIGHUP.
            call("setenv", text(arena, "UCX_ERROR_SIGNALS"), text(arena, ""), 1);
            call("setenv", text(arena, "UCX_DEBUG_SIGNO"), text(arena, "0"), 1);
            symbols = SymbolLookup.libraryLookup("libucp.so.0", Arena.global()).or(symbols);
            MemorySegment version = arena.allocate(JAVA_INT, 3);
            call("ucp_get_version", version.address(), version.address() + 4, version.address() + 8);
            if (version.get(JAVA_INT, 0) == 1 && version.get(JAVA_INT, 4) < OLDEST_MINOR) {
                throw new UcxException("UCX " + version() + " is too old: 1." + OLDEST_MINOR + " or newer is needed");
            }
        } catch (IllegalArgumentException _) {
            throw new UcxException("libucp.so.0 is not on the library path (Debian, Ubuntu: apt install libucx0)");
        }
    }

    String version() {
        return string(call("ucp_get_version_string"));
    }

    String describe(int status) {
        return string(call("ucs_status_string", status));
    }

    /** @param netDevices overrides UCX's choice, if not null */
    long createContext(@Nullable String netDevices) {
        try (Arena arena = Arena.ofConfined()) {
            long config = create("ucp_config_read", 0, 0);
            try {
                if (netDevices != null) {
                    check("ucp_config_modify", config, text(arena, "NET_DEVICES"), text(arena, netDevices));
                }
                MemorySegment params = fields(arena, 1);
                params.set(JAVA_LONG, 8, FEATURES_RMA_AND_WAKEUP);
                return create("ucp_init_version", 1, OLDEST_MINOR, params.address(), config);
            } finally {
                call("ucp_config_release", config);
            }
        }
    }

    boolean supportsCuda(long context) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = fields(arena, 1 << 2);
            check("ucp_context_query", context, attributes.address());
            return (attributes.get(JAVA_LONG, 24) & 1 << MEMORY_TYPE_CUDA) != 0;
        }
    }

    void destroyContext(long context) {
        call("ucp_cleanup", context);
    }

    long register(long context, long address, long bytes) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment params = fields(arena, 1 | 1 << 1 | 1 << 3);
            params.set(JAVA_LONG, 8, address);
            params.set(JAVA_LONG, 16, bytes);
            params.set(JAVA_INT, 28, LOCAL_ACCESS_AND_REMOTE_READ);
            return create("ucp_mem_map", context, params.address());
        }
    }

    void unregister(long context, long registration) {
        call("ucp_mem_unmap", context, registration);
    }

    byte[] packKey(long context, long registration) {
        return packed(
                out -> check("ucp_rkey_pack", context, registration, out, out + 8),
                buffer -> call("ucp_rkey_buffer_release", buffer));
    }

    long createWorker(long context) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment params = fields(arena, 1);
            params.set(JAVA_INT, 8, THREADS_SERIALIZED);
            return create("ucp_worker_create", context, params.address());
        }
    }

    byte[] addressOf(long worker) {
        return packed(
                out -> check("ucp_worker_get_address", worker, out, out + 8),
                buffer -> call("ucp_worker_release_address", worker, buffer));
    }

    /** False if there was nothing to do. */
    boolean progress(long worker) {
        return (int) call("ucp_worker_progress", worker) != 0;
    }

    /** Returns once the worker has work or is signalled, or the time is up. */
    void await(long worker, Duration limit) {
        if ((byte) call("ucp_worker_arm", worker) == OK) {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment descriptor = arena.allocate(JAVA_LONG);
                check("ucp_worker_get_efd", worker, descriptor.address());
                descriptor.set(JAVA_SHORT, 4, POLLIN);
                call("poll", descriptor.address(), 1, limit.toMillis());
            }
        }
    }

    /** The one call that any thread may make on a worker. */
    void signal(long worker) {
        call("ucp_worker_signal", worker);
    }

    void destroyWorker(long worker) {
        call("ucp_worker_destroy", worker);
    }

    /** A peer's failure shows in the status of the requests to it, so the error handler has nothing to do. */
    long connect(long worker, byte[] peer) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment params = fields(arena, 1 | 1 << 1 | 1 << 2);
            params.set(JAVA_LONG, 8, arena.allocateFrom(JAVA_BYTE, peer).address());
            params.set(JAVA_INT, 16, HANDLE_PEER_ERRORS);
            params.set(JAVA_LONG, 24, symbols.findOrThrow("ucs_empty_function").address());
            return create("ucp_ep_create", worker, params.address());
        }
    }

    /** Cancels what is under way. Returns a request. */
    long closeByForce(long endpoint) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment params = arena.allocate(STRUCT_BYTES, Long.BYTES);
            params.set(JAVA_INT, 0, 1 << 4);
            params.set(JAVA_INT, 4, 1);
            return call("ucp_ep_close_nbx", endpoint, params.address());
        }
    }

    long unpackKey(long endpoint, byte[] packed) {
        try (Arena arena = Arena.ofConfined()) {
            return create(
                    "ucp_ep_rkey_unpack",
                    endpoint,
                    arena.allocateFrom(JAVA_BYTE, packed).address());
        }
    }

    void destroyKey(long key) {
        call("ucp_rkey_destroy", key);
    }

    /** Returns a request. */
    long get(long endpoint, long to, long registration, long from, long key, long bytes) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment params = arena.allocate(STRUCT_BYTES, Long.BYTES);
            params.set(JAVA_INT, 0, 1 << 8);
            params.set(JAVA_LONG, 64, registration);
            return call("ucp_get_nbx", endpoint, to, bytes, from, key, params.address());
        }
    }

    /** Frees the request unless it is {@link #IN_PROGRESS}. One that ended at once is its status, and no pointer. */
    int poll(long request) {
        if (request <= OK && request >= LAST_ERROR) {
            return (int) request;
        }
        int status = (byte) call("ucp_request_check_status", request);
        if (status != IN_PROGRESS) {
            call("ucp_request_free", request);
        }
        return status;
    }

    /** A zeroed struct that starts with the mask of the fields that are set. */
    private static MemorySegment fields(Arena arena, long mask) {
        MemorySegment struct = arena.allocate(STRUCT_BYTES, Long.BYTES);
        struct.set(JAVA_LONG, 0, mask);
        return struct;
    }

    /** @param pack writes a buffer's address, then its length */
    private static byte[] packed(LongConsumer pack, LongConsumer release) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG, 2);
            pack.accept(out.address());
            long buffer = out.get(JAVA_LONG, 0);
            byte[] bytes = MemorySegment.ofAddress(buffer)
                    .reinterpret(out.get(JAVA_LONG, 8))
                    .toArray(JAVA_BYTE);
            release.accept(buffer);
            return bytes;
        }
    }

    /** For a function whose last parameter receives a new handle. */
    private long create(String function, long... arguments) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment handle = arena.allocate(JAVA_LONG);
            long[] all = Arrays.copyOf(arguments, arguments.length + 1);
            all[arguments.length] = handle.address();
            check(function, all);
            return handle.get(JAVA_LONG, 0);
        }
    }

    private void check(String function, long... arguments) {
        int status = (byte) call(function, arguments);
        if (status != OK) {
            throw new UcxException(function + " failed: " + describe(status));
        }
    }

    private long call(String function, long... arguments) {
        MemorySegment target = functions.computeIfAbsent(function, symbols::findOrThrow);
        long[] all = Arrays.copyOf(arguments, MAX_ARGUMENTS);
        try {
            return (long) invoker.invokeExact(target, all[0], all[1], all[2], all[3], all[4], all[5]);
        } catch (Throwable e) {
            throw new IllegalStateException("calling " + function + " failed", e);
        }
    }

    private static long text(Arena arena, String value) {
        return arena.allocateFrom(value).address();
    }

    private static String string(long address) {
        return MemorySegment.ofAddress(address).reinterpret(STRUCT_BYTES).getString(0);
    }
}
