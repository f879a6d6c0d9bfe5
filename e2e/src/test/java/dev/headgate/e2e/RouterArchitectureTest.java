package dev.headgate.e2e;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideOutsideOfPackages;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.fields;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.ArchConfiguration;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import dev.headgate.e2e.harness.Checkout;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** A request flows one way through the router's packages. The root package wires them, and may use all. */
class RouterArchitectureTest {
    private static final String ROUTER = "dev.headgate.router.";

    /** Each may also use {@code request}. A name stands for one package, without those below it. */
    private static final Map<String, String> MAY_USE = Map.ofEntries(
            Map.entry("request", ""),
            Map.entry("workers", ""),
            Map.entry("workers.headgate", "workers"),
            Map.entry("relay", ""),
            Map.entry("workers.engine", "workers relay"),
            Map.entry("upstream", "workers workers.engine"),
            Map.entry("workers.sglang", "workers workers.engine relay"),
            Map.entry("workers.vllm", "workers workers.engine relay"),
            Map.entry("workers.llamacpp", "workers workers.engine relay"),
            Map.entry("workers.ollama", "workers workers.engine relay"),
            Map.entry("cluster", "generation models relay workers workers.engine"),
            Map.entry("placement", "workers"),
            Map.entry("admission", "placement workers"),
            Map.entry("peers", "admission placement workers"),
            Map.entry("generation", "peers admission placement workers"),
            Map.entry("explain.recording", "generation workers"),
            Map.entry("explain.report", "explain.recording generation"),
            Map.entry("explain", "explain.* generation"),
            Map.entry("tenant", ""),
            Map.entry("models", "relay"),
            Map.entry("telemetry", "explain explain.recording generation tenant workers"),
            Map.entry("access", "api.http"),
            Map.entry("api.http", ""),
            Map.entry("api.pipeline.schema", ""),
            Map.entry("api.pipeline.tools", "api.pipeline.schema"),
            Map.entry("api.pipeline", "api.http api.pipeline.* models relay"),
            Map.entry("api.openai", "api.http api.pipeline.. models"),
            Map.entry("api.translation", "api.http api.pipeline.. api.openai models relay"),
            Map.entry("api.responses", "api.http api.pipeline.. api.openai api.translation relay"),
            Map.entry("api.anthropic", "api.http api.pipeline.. api.openai api.translation models relay"),
            Map.entry(
                    "api.sglang",
                    "api.http api.pipeline.. api.openai api.admin cluster models relay generation workers"),
            Map.entry("api.admin", "api.http cluster models explain.. generation workers workers.engine"),
            Map.entry("api", "api.. access relay"));

    private static JavaClasses router;

    @BeforeAll
    static void importClasses() {
        ArchConfiguration.get().setResolveMissingDependenciesFromClassPath(false);
        router = new ClassFileImporter().importPath(Checkout.ROOT.resolve("services/router-svc/target/classes"));
    }

    static Set<String> packages() {
        return MAY_USE.keySet();
    }

    @Test
    void everyPackageHasARule() {
        assertThat(router.stream()
                        .map(JavaClass::getPackageName)
                        .filter(name -> name.startsWith(ROUTER))
                        .map(name -> name.substring(ROUTER.length()))
                        .distinct())
                .containsExactlyInAnyOrderElementsOf(packages());
    }

    @ParameterizedTest
    @MethodSource("packages")
    void aPackageUsesOnlyWhatItMay(String name) {
        String[] allowed = Stream.of((name + " request " + MAY_USE.get(name)).split(" "))
                .map(ROUTER::concat)
                .toArray(String[]::new);

        noClasses()
                .that()
                .resideInAPackage(ROUTER + name)
                .should()
                .dependOnClassesThat(resideInAPackage("dev.headgate.router..").and(resideOutsideOfPackages(allowed)))
                .check(router);
    }

    @Test
    void onlyPeersAndWorkersKnowHowRoutersHearOfEachOther() {
        noClasses()
                .that()
                .resideOutsideOfPackages(ROUTER + "peers", ROUTER + "workers..")
                .should()
                .dependOnClassesThat()
                .haveNameMatching(".*[.](Rivals|ClaimBoard)")
                .check(router);
    }

    @Test
    void admissionAndPlacementAskWhatAWorkerCanDoAndNotWhatItIs() {
        noClasses()
                .that()
                .resideInAnyPackage(ROUTER + "admission", ROUTER + "placement")
                .should()
                .dependOnClassesThat()
                .haveNameMatching(".*LoadReport[$]Role")
                .check(router);
    }

    @Test
    void noOtherClassCanWriteToARequest() {
        for (String name : List.of("Request", "Sequence")) {
            fields().that()
                    .areDeclaredIn(ROUTER + "generation." + name)
                    .should()
                    .bePrivate()
                    .check(router);
            assertThat(router.get(ROUTER + "generation." + name).getModifiers())
                    .noneMatch(modifier -> modifier.name().equals("PUBLIC"));
        }
    }
}
