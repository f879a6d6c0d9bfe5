package dev.headgate.router.admission;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.router.request.Tenant;
import org.junit.jupiter.api.Test;

class DemandTest {
    @Test
    void aTenantWhosePriorityIsLoweredDoesNotCompeteWithItsOwnPast() {
        var demand = new Demand();
        var lowered = new Tenant("a", 1, 0);
        demand.offer(new Tenant("a", 1, 5), 10, 0);
        assertThat(demand.shareLeftFor(new Tenant("b", 1, 0), 0)).isLessThan(1);

        demand.offer(lowered, 1, 0);

        assertThat(demand.shareLeftFor(lowered, 0)).isEqualTo(1);
    }
}
