package dev.headgate.cli.serve;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Role;
import dev.headgate.launch.StartupException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A built checkout or an unpacked release, and the command lines that start its services.
 *
 * @param javaOptions the user's own JVM flags, separated by white space
 * @param nativeFolder holds native images, each of which replaces its service; empty for none
 */
record Installation(Path home, String javaOptions, String nativeFolder) {
    static Installation current() {
        String home = System.getProperty("headgate.home");
        if (home == null) {
            throw new StartupException("start it with ./headgate serve, or set -Dheadgate.home to the checkout");
        }
        return new Installation(
                Path.of(home),
                System.getenv().getOrDefault("HEADGATE_JAVA_OPTS", ""),
                System.getenv().getOrDefault("HEADGATE_NATIVE_DIR", ""));
    }

    List<String> command(Role role) {
        String service = role.label() + "-svc";
        Path image = Path.of(nativeFolder, service);
        if (!nativeFolder.isEmpty() && Files.isExecutable(image)) {
            // Of the JVM's flags, an image takes the properties and the heap's sizes.
            return Stream.of(
                            Stream.of(image.toString()),
                            options().filter(option -> option.startsWith("-D") || option.startsWith("-Xm")),
                            Stream.of(Flags.EXIT_WITH_PARENT.flag()))
                    .flatMap(part -> part)
                    .toList();
        }
        Path jar = home.resolve(isRelease() ? "lib/" + service : "services/" + service + "/target/quarkus-app")
                .resolve("quarkus-run.jar");
        if (!Files.isRegularFile(jar)) {
            throw new StartupException(jar + " has not been built; run ./headgate serve without HEADGATE_SKIP_BUILD");
        }
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.add(argumentFile("service"));
        command.add(argumentFile(role == Role.ROUTER ? "router" : "worker"));
        Path cache = jar.resolveSibling("service.aot");
        if (Files.exists(cache)) {
            command.add("-XX:AOTCache=" + cache);
        }
        options().forEach(command::add);
        command.addAll(List.of("-jar", jar.toString(), Flags.EXIT_WITH_PARENT.flag()));
        return command;
    }

    private Stream<String> options() {
        return Pattern.compile("\\S+").matcher(javaOptions).results().map(MatchResult::group);
    }

    private String argumentFile(String name) {
        return "@" + home.resolve((isRelease() ? "lib" : "cli") + "/jvm/" + name + ".args");
    }

    private boolean isRelease() {
        return Files.isDirectory(home.resolve("lib/jvm"));
    }
}
