package dev.headgate.router.access;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.launch.TenantConfig;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class KeyringTest {
    private static Keyring keys(String apiKey, String adminKey, boolean withTenant) {
        var tenant = new TenantConfig(
                "t", List.of("tenant"), Optional.empty(), Optional.empty(), Optional.empty(), 1, 0, "t");
        return new Keyring(
                Stream.ofNullable(apiKey).toList(),
                Optional.ofNullable(adminKey),
                withTenant ? List.of(tenant) : List.of());
    }

    @ParameterizedTest
    @CsvSource({
        "api, , false, api",
        "api, admin, false, admin",
        ", admin, true, admin",
        "api, api, true, api",
        "api, , true,",
        ", , true,"
    })
    void theApiKeyIsTheAdminKeyOnlyIfItIsTheOnlyKey(String apiKey, String adminKey, boolean withTenant, String admin) {
        Keyring keys = keys(apiKey, adminKey, withTenant);

        assertThat(Stream.of("api", "admin", "tenant", "")
                        .filter(key ->
                                keys.find(key).filter(Keyring.Holder::admin).isPresent()))
                .containsExactlyElementsOf(Stream.ofNullable(admin).toList());
    }

    @Test
    void everyApiKeyHolds() {
        var keys = new Keyring(List.of("old", "new"), Optional.empty(), List.of());

        assertThat(keys.find("old")).isPresent().isEqualTo(keys.find("new"));
    }

    @Test
    void anOpenRouterAndOneWithoutAnAdminAreWarnedOf() {
        assertThat(keys(null, null, false).warning("0.0.0.0")).get().asString().contains("without a key");
        assertThat(keys(null, null, true).warning("127.0.0.1")).get().asString().contains("--admin-key");
        assertThat(keys(null, null, false).warning("127.0.0.1")).isEmpty();
        assertThat(keys("api", null, false).warning("0.0.0.0")).isEmpty();
    }
}
