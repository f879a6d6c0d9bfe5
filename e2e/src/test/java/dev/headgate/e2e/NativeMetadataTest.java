package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaField;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import dev.headgate.e2e.harness.Checkout;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.classfile.Attributes;
import java.lang.classfile.ClassFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Holds what GraalVM is told to the compiled classes, since a gap in it would show only in a native image. */
class NativeMetadataTest {
    private static final Pattern BOUND_TO_A_PROCESS = Pattern.compile(
            "java\\.(lang\\.foreign\\.(MemorySegment|Arena|Linker|SymbolLookup)|lang\\.invoke\\.MethodHandle|lang\\.Thread|.*Random|.*Executor.*|.*HttpClient)|ai\\.djl\\..*|org\\.bytedeco\\..*");

    private static final JavaClasses ALL = new ClassFileImporter()
            .importPaths(Stream.of(ArchitectureTest.Part.values())
                    .map(ArchitectureTest.Part::classes)
                    .toList());

    private static Path file(String module, String name) {
        return Checkout.ROOT
                .resolve(module + "/src/main/resources/META-INF/native-image/dev.headgate")
                .resolve(Path.of(module).getFileName())
                .resolve(name);
    }

    /** The feature in kv-protocol registers these three kinds, wherever they are. */
    @Test
    void everyTypeThatJacksonMapsIsARecordAnEnumOrSealed() {
        Set<String> mapped = new TreeSet<>();
        ALL.stream()
                .filter(
                        type -> type.getName()
                                .matches(
                                        ".*\\.protocol\\.message\\.[A-Z]\\w+(\\$[A-Z]\\w+)*|.*\\.explain\\.\\w+\\.(Sample|Flight|Explanation)"))
                .forEach(root -> collect(root, mapped));
        ALL.stream()
                .filter(type -> type.getSimpleName().endsWith("Resource"))
                .flatMap(resource -> resource.getMethods().stream())
                .filter(method -> method.getModifiers().contains(JavaModifier.PUBLIC))
                .flatMap(method -> method.getReturnType().getAllInvolvedRawTypes().stream())
                .forEach(root -> collect(root, mapped));

        assertThat(mapped)
                .contains("dev.headgate.protocol.message.Flush$Answer", "dev.headgate.router.api.admin.WorkerView")
                .allMatch(name -> ALL.get(name).isRecord() || ALL.get(name).isEnum() || isSealed(ALL.get(name)));
    }

    private static boolean isSealed(JavaClass type) {
        try {
            return ClassFile.of()
                    .parse(Path.of(type.getSource().orElseThrow().getUri()))
                    .findAttribute(Attributes.permittedSubclasses())
                    .isPresent();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static void collect(JavaClass type, Set<String> mapped) {
        if (type.getName().startsWith("dev.headgate.") && mapped.add(type.getName())) {
            type.getSubclasses().forEach(subtype -> collect(subtype, mapped));
            type.getFields().stream()
                    .filter(field -> !isStatic(field))
                    .flatMap(field -> field.getAllInvolvedRawTypes().stream())
                    .forEach(part -> collect(part, mapped));
        }
    }

    @Test
    void classesThatHoldAProcesssResourcesAreInitialisedAtRunTime() throws IOException {
        List<String> deferred = new ArrayList<>();
        for (String module : List.of("libs/gpu-runtime", "libs/kv-protocol", "libs/model-files")) {
            deferred.addAll(List.of(Files.readString(file(module, "native-image.properties"))
                    .strip()
                    .split("--initialize-at-run-time=", 2)[1]
                    .split(",", -1)));
        }

        assertThat(ALL.stream()
                        .flatMap(type -> type.getFields().stream())
                        .filter(NativeMetadataTest::isStatic)
                        .filter(field -> BOUND_TO_A_PROCESS
                                .matcher(field.getRawType().getName())
                                .matches())
                        .map(JavaField::getFullName))
                .isNotEmpty()
                .allMatch(field -> deferred.stream().anyMatch(name -> field.startsWith(name + ".")));
    }

    private static boolean isStatic(JavaField field) {
        return field.getModifiers().contains(JavaModifier.STATIC);
    }
}
