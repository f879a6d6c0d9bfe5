package dev.headgate.e2e;

import static com.tngtech.archunit.core.domain.JavaAccess.Predicates.target;
import static com.tngtech.archunit.core.domain.JavaAccess.Predicates.targetOwner;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.assignableTo;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideOutsideOfPackages;
import static com.tngtech.archunit.core.domain.properties.HasName.Predicates.name;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.ArchConfiguration;
import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.lang.ArchRule;
import dev.headgate.e2e.harness.Checkout;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Who may use whom, checked on the modules' compiled classes. */
class ArchitectureTest {
    enum Part {
        LAUNCH("libs/launch", "launch"),
        KV_PROTOCOL("libs/kv-protocol", "protocol"),
        GPU_RUNTIME("libs/gpu-runtime", "runtime"),
        MODEL_FILES("libs/model-files", "modelfiles"),
        ENGINE("libs/engine", "engine"),
        WORKER("libs/worker", "worker"),
        ROUTER("services/router-svc", "router"),
        PREFILL("services/prefill-svc", "prefill"),
        DECODE("services/decode-svc", "decode"),
        CLI("cli", "cli");

        private final String folder;
        private final String packages;

        Part(String folder, String name) {
            this.folder = folder;
            this.packages = "dev.headgate." + name + "..";
        }

        List<Part> mayUse() {
            return switch (this) {
                case LAUNCH, KV_PROTOCOL, GPU_RUNTIME, MODEL_FILES -> List.of();
                case ENGINE -> List.of(KV_PROTOCOL, GPU_RUNTIME, MODEL_FILES);
                case WORKER -> List.of(LAUNCH, ENGINE, KV_PROTOCOL, GPU_RUNTIME, MODEL_FILES);
                case ROUTER -> List.of(LAUNCH, KV_PROTOCOL, MODEL_FILES);
                // A worker's interface speaks in the engine's jobs and the protocol's messages.
                case PREFILL, DECODE -> List.of(LAUNCH, WORKER, ENGINE, KV_PROTOCOL);
                case CLI -> List.of(LAUNCH);
            };
        }

        Path classes() {
            return Checkout.ROOT.resolve(folder).resolve("target/classes");
        }
    }

    private static JavaClasses all;

    @BeforeAll
    static void importClasses() {
        ArchConfiguration.get().setResolveMissingDependenciesFromClassPath(false);
        all = new ClassFileImporter()
                .importPaths(Stream.of(Part.values()).map(Part::classes).toList());
    }

    @Test
    void everyModuleOfTheBuildHasRules() throws IOException {
        List<String> modules = Pattern.compile("<module>(.+)</module>")
                .matcher(Files.readString(Checkout.ROOT.resolve("pom.xml")))
                .results()
                .map(match -> match.group(1))
                .filter(module -> !List.of("e2e", "sim", "cuda-check").contains(module))
                .toList();

        assertThat(Part.values()).extracting(part -> part.folder).containsExactlyInAnyOrderElementsOf(modules);
    }

    @ParameterizedTest
    @EnumSource
    void moduleKeepsToItsPackage(Part part) {
        check(classes().should().resideInAPackage(part.packages), new ClassFileImporter().importPath(part.classes()));
    }

    @ParameterizedTest
    @EnumSource
    void moduleUsesOnlyWhatItMay(Part part) {
        String[] allowed = Stream.concat(Stream.of(part), part.mayUse().stream())
                .map(used -> used.packages)
                .toArray(String[]::new);

        check(
                noClasses()
                        .that()
                        .resideInAPackage(part.packages)
                        .should()
                        .dependOnClassesThat(resideInAPackage("dev.headgate..").and(resideOutsideOfPackages(allowed))),
                all);
    }

    @Test
    void endToEndTestsUseNoClassOfHeadgate() {
        check(
                noClasses()
                        .should()
                        .dependOnClassesThat(
                                resideInAPackage("dev.headgate..").and(resideOutsideOfPackages("dev.headgate.e2e.."))),
                new ClassFileImporter().importPath(Checkout.ROOT.resolve("e2e/target/test-classes")));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "engine",
                "protocol.message",
                "protocol.cache",
                "protocol.net",
                "protocol.handover",
                "router.request",
                "router.admission",
                "router.placement",
                "router.peers",
                "router.generation",
                "router.workers",
                "router.relay",
                "router.cluster",
                "router.explain"
            })
    void coreIsFreeOfQuarkusAndVertx(String core) {
        check(
                noClasses()
                        .that()
                        .resideInAPackage("dev.headgate." + core + "..")
                        .should()
                        .dependOnClassesThat()
                        .resideInAnyPackage(
                                "io.quarkus..",
                                "io.vertx..",
                                "io.smallrye..",
                                "io.netty..",
                                "jakarta..",
                                "org.eclipse.microprofile..",
                                "dev.headgate.protocol.http.."),
                all);
    }

    @Test
    void nothingOpensASharedArena() {
        check(
                noClasses()
                        .should()
                        .accessTargetWhere(method(Arena.class, "ofShared"))
                        .because("native images cannot have both shared arenas and SIMD"),
                all);
    }

    @Test
    void onlyTheFacadeCallsThePresets() {
        check(
                noClasses()
                        .that()
                        .haveNameNotMatching(".*[.](NvidiaCuda|Nvrtc|Nccl)([$].*)?")
                        .should()
                        .dependOnClassesThat()
                        .resideInAPackage("org.bytedeco.."),
                all);
    }

    @Test
    void kernelsNeverSleep() {
        check(
                noClasses()
                        .that()
                        .resideInAPackage(Part.GPU_RUNTIME.packages)
                        .should()
                        .accessTargetWhere(method(Thread.class, "sleep").or(method(TimeUnit.class, "sleep"))),
                all);
    }

    /** Calls and method references alike. */
    private static DescribedPredicate<JavaAccess<?>> method(Class<?> owner, String method) {
        return targetOwner(assignableTo(owner)).and(target(name(method)));
    }

    private static void check(ArchRule rule, JavaClasses classes) {
        rule.allowEmptyShould(false).check(classes);
    }
}
