package dev.headgate.router.api;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DeadlinesTest {
    private static final String DEADLINE = "x-ttft-deadline-ms";
    private static final String TIMEOUT = "x-stainless-read-timeout";

    @RegisterExtension
    final ApiServer api = new ApiServer();

    @ParameterizedTest
    @CsvSource({
        DEADLINE + ", 1500, PT1.5S,",
        DEADLINE + ", 1500.0, PT1.5S,",
        TIMEOUT + ", 600, , PT10M",
        TIMEOUT + ", 2.5, , PT2.5S",
        TIMEOUT + ", 0, ,",
        TIMEOUT + ", NOT_GIVEN, ,",
        TIMEOUT + ", inf, ,",
        TIMEOUT + ", 99999999999999999, ,"
    })
    void headersBecomeTerms(String header, String value, Duration deadline, Duration clientTimeout) throws Exception {
        assertThat(api.completeWithHeader(header, value).status()).isEqualTo(200);

        RequestContext terms = api.generator.nextRun().context;
        assertThat(terms).isEqualTo(new RequestContext(Tenant.DEFAULT, deadline, clientTimeout, terms.elapsed()));
        assertThat(terms.elapsed()).isPositive();
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "0", "-5", "5s", "1e3", "NaN", "1,500", "604800001"})
    void aBadDeadlineIsRefusedByName(String value) throws Exception {
        assertThat(api.completeWithHeader(DEADLINE, value).assertError(400, "invalid_value", DEADLINE))
                .contains(DEADLINE);
        assertThat(api.generator.started).isEmpty();
    }
}
