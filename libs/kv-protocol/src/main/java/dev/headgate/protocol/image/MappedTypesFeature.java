package dev.headgate.protocol.image;

import java.lang.reflect.Method;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.graalvm.nativeimage.hosted.Feature;
import org.graalvm.nativeimage.hosted.RuntimeReflection;

/**
 * Registers for reflection every record and enum of Headgate that the image reaches, with the sealed interfaces over them.
 * Jackson maps no other kind of ours, so there is no list from which a new type could be left out.
 */
public final class MappedTypesFeature implements Feature {
    private final Set<Class<?>> registered = ConcurrentHashMap.newKeySet();

    @Override
    public void beforeAnalysis(BeforeAnalysisAccess access) {
        access.registerSubtypeReachabilityHandler((_, type) -> register(type), Object.class);
    }

    private void register(Class<?> type) {
        boolean mappable = type.isRecord() || type.isEnum() || type.isSealed();
        if (!mappable || !type.getName().startsWith("dev.headgate.") || !registered.add(type)) {
            return;
        }
        RuntimeReflection.register(type);
        RuntimeReflection.registerAllDeclaredConstructors(type);
        RuntimeReflection.registerAllDeclaredMethods(type);
        RuntimeReflection.registerAllDeclaredFields(type);
        RuntimeReflection.registerAllRecordComponents(type);
        RuntimeReflection.registerAllPermittedSubclasses(type);
        RuntimeReflection.register(type.getDeclaredConstructors());
        RuntimeReflection.register(type.getDeclaredFields());
        // A method that may be called is compiled, with all that it calls. Jackson calls only getters and annotated
        // ones.
        RuntimeReflection.register(Stream.of(type.getDeclaredMethods())
                .filter(method -> method.getParameterCount() == 0 || method.getAnnotations().length > 0)
                .toArray(Method[]::new));
        // A message that only arrives is named nowhere but in its family's declaration.
        if (type.isSealed()) {
            Stream.of(type.getPermittedSubclasses()).forEach(this::register);
        }
    }
}
