package dev.headgate.router.api.http;

import dev.headgate.router.request.EndReason;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Bounds the bytes of all request bodies in memory. Bytes count as they arrive, so announcing a large body reserves
 * nothing. Large bodies share half of the budget and so cannot shut out small ones. Thread-safe.
 */
public final class BodyBudget {
    /** What a request costs besides its body. It makes this a bound on their number too. */
    public static final int OVERHEAD_BYTES = 4 << 10;

    private static final int SMALL_BYTES = 64 << 10;

    private final long capacityBytes;
    private final AtomicLong heldBytes = new AtomicLong();

    public BodyBudget(long capacityBytes) {
        this.capacityBytes = capacityBytes;
    }

    public long heldBytes() {
        return heldBytes.get();
    }

    public boolean hasRoomFor(long bytes) {
        return heldBytes.get() + bytes <= ceiling(bytes);
    }

    private long ceiling(long bodyBytes) {
        return bodyBytes <= SMALL_BYTES ? capacityBytes : capacityBytes / 2;
    }

    public Lease open() {
        return new Lease();
    }

    /** @throws ApiError if they do not fit */
    public Lease take(long bytes) {
        var lease = new Lease();
        if (!lease.tryGrow(OVERHEAD_BYTES + bytes)) {
            throw ApiError.of(new EndReason.Failed(
                    EndReason.Cause.INTAKE_FULL,
                    "The requests under way fill the router's memory.",
                    Duration.ofSeconds(1)));
        }
        return lease;
    }

    /** One body's share. Belongs to that request's event loop. */
    public final class Lease implements AutoCloseable {
        private long bytes;

        boolean tryGrow(long moreBytes) {
            long ceiling = ceiling(bytes + moreBytes);
            long before = heldBytes.getAndUpdate(held -> held + moreBytes <= ceiling ? held + moreBytes : held);
            if (before + moreBytes > ceiling) {
                return false;
            }
            bytes += moreBytes;
            return true;
        }

        @Override
        public void close() {
            heldBytes.addAndGet(-bytes);
            bytes = 0;
        }
    }
}
