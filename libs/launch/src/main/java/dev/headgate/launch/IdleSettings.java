package dev.headgate.launch;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;

/** Finds what an operator has set in vain. Refusing it would stop servers that share a config file or an environment. */
final class IdleSettings {
    private static final String PREFIX = "HEADGATE_";

    /** Those that are read, though they are no setting's. */
    private static final List<String> OTHER_VARIABLES = List.of(
            "HEADGATE_CONFIG", "HEADGATE_JAVA_OPTS", "HEADGATE_NATIVE_DIR", "HEADGATE_SKIP_AOT", "HEADGATE_SKIP_BUILD");

    private IdleSettings() {}

    static List<String> among(Command command, Settings settings, Map<String, String> environment) {
        List<String> warnings = new ArrayList<>();
        if (settings.isGiven(Flags.MEM_FRACTION_STATIC) && settings.isGiven(Flags.MAX_TOTAL_TOKENS)) {
            warnings.add("--mem-fraction-static has no effect beside --max-total-tokens");
        }
        if (settings.isGiven(Flags.HICACHE_RATIO) && settings.get(Flags.HICACHE_SIZE) > 0) {
            warnings.add("--hicache-ratio has no effect beside --hicache-size");
        }
        if (settings.isGiven(Flags.HICACHE_WRITE_POLICY)
                && settings.get(Flags.HICACHE_SIZE) == 0
                && !settings.isGiven(Flags.HICACHE_RATIO)
                && !settings.isGiven(Flags.HICACHE_DIR)) {
            warnings.add(
                    "--hicache-write-policy has no effect without --hicache-size, --hicache-ratio or --hicache-dir");
        }
        if (settings.isGiven(Flags.TTFT_DEADLINE) && settings.get(Flags.ADMISSION) == AdmissionMode.OFF) {
            warnings.add("--ttft-deadline has no effect with --admission off");
        }
        if (settings.isGiven(Flags.PRIVATE_METRICS) && settings.get(Flags.PRIVATE_METRICS) && !settings.hasKeys()) {
            warnings.add("--private-metrics has no effect without a key");
        }
        if (environment.containsKey("VLLM_API_KEY")
                && Flags.API_KEY.takenBy(command)
                && !settings.isGiven(Flags.API_KEY)) {
            warnings.add("VLLM_API_KEY is not read; set " + Flags.API_KEY.variable());
        }
        warnings.addAll(misspelt(environment.keySet()));
        return warnings;
    }

    /** Only near misses, since Kubernetes and scripts make variables with this prefix too. */
    private static List<String> misspelt(Set<String> variables) {
        List<String> known = new ArrayList<>(OTHER_VARIABLES);
        Flags.all().forEach(setting -> known.addAll(setting.variables()));
        List<String> names = known.stream().map(IdleSettings::nameOf).toList();
        List<String> warnings = new ArrayList<>();
        for (String variable : new TreeSet<>(variables)) {
            Optional<String> meant = variable.startsWith(PREFIX) && !known.contains(variable)
                    ? Spelling.nearest(nameOf(variable), names)
                    : Optional.empty();
            meant.ifPresent(
                    name -> warnings.add(variable + " is not read; did you mean " + Setting.variableOf(name) + "?"));
        }
        return warnings;
    }

    private static String nameOf(String variable) {
        return variable.substring(PREFIX.length()).toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
