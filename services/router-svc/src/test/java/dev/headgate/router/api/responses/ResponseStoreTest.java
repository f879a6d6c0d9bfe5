package dev.headgate.router.api.responses;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ResponseStoreTest {
    private static final int CAPACITY = 100_000;
    private static final Tenant QUIET = new Tenant("quiet", 1, 0);
    private static final Tenant BUSY = new Tenant("busy", 1, 0);

    private final ResponseStore store = new ResponseStore(CAPACITY, Duration.ofDays(1), () -> 0);

    private void put(Tenant tenant, String id, int bytes) {
        ObjectNode response = Trees.object().put("id", id);
        response.putArray("output").addObject().put("id", "item-" + id);
        store.put(tenant, new byte[bytes], response);
    }

    @Test
    void aBusyTenantPushesOutOnlyItsOwnOldest() {
        put(QUIET, "kept", 10_000);
        for (int i = 0; i < 100; i++) {
            put(BUSY, "r" + i, 10_000);
            assertThat(store.heldBytes()).isLessThanOrEqualTo(CAPACITY);
        }
        put(BUSY, "huge", CAPACITY);

        assertThat(store.get(QUIET, "kept")).isPresent();
        assertThat(Stream.of("r0", "r95", "r99", "huge")
                        .filter(id -> store.get(BUSY, id).isPresent()))
                .containsExactly("r95", "r99");
        assertThat(store.item(BUSY, "item-r0")).isEmpty();
        assertThat(store.item(BUSY, "item-r99")).isPresent();
    }

    @Test
    void deletingGivesEveryByteBack() {
        put(QUIET, "a", 100);
        put(QUIET, "a", 200);

        assertThat(store.delete(QUIET, "a")).isTrue();
        assertThat(store.heldBytes()).isZero();
    }
}
