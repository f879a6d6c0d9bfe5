package dev.headgate.worker.boot;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.launch.Command;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.modelfiles.ModelFileException;
import java.text.NumberFormat;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** {@code headgate plan}. It succeeds also when its answer is that the model does not fit. */
public final class PlanCommand {
    private static final long MIB = 1L << 20;
    private static final long GIB = 1L << 30;

    private PlanCommand() {}

    public static void main(String[] args) throws JsonProcessingException {
        try {
            Optional<Settings> settings = Launch.parseOrShowHelp(Command.PLAN, args);
            if (settings.isPresent()) {
                Plan plan = Plan.of(settings.get());
                System.out.println(settings.get().get(Flags.JSON) ? json(plan) : table(plan));
            }
        } catch (StartupException | ModelFileException e) {
            Launch.fail(Command.PLAN, String.valueOf(e.getMessage()));
            System.exit(Launch.EXIT_REFUSED);
        }
    }

    private static String json(Plan plan) throws JsonProcessingException {
        return JsonMapper.builder()
                .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
                .build()
                .writerWithDefaultPrettyPrinter()
                .writeValueAsString(plan);
    }

    private static String table(Plan plan) {
        Map<String, String> rows = new LinkedHashMap<>();
        rows.put("Model", plan.modelType());
        rows.put("Device", plan.device() + ", " + size(plan.deviceBytes()));
        if (plan.tpSize() > 1) {
            rows.put(
                    "Ranks",
                    plan.tpSize()
                            + (plan.device().equals("cpu")
                                    ? "; sizes are for all together"
                                    : "; sizes are for each GPU"));
        }
        rows.put("Weights", size(plan.weightBytes()));
        rows.put("Step scratch", size(plan.scratchBytes()));
        rows.put("KV cache", number(plan.kvBytesPerToken()) + " bytes per token");
        if (plan.kvBytesPerTokenByGroup().size() > 1) {
            plan.kvBytesPerTokenByGroup().forEach((group, bytes) -> rows.put("  " + group, number(bytes)));
        }
        if (plan.tails() > 0) {
            rows.put(
                    "Recurrent states",
                    size(plan.tails() * plan.tailBytes()) + " (" + number(plan.tails()) + " of "
                            + size(plan.tailBytes()) + ")");
        }
        rows.put("Pool per worker", number(plan.poolTokens()) + " tokens");
        rows.put("Longest context", number(plan.longestContext()) + " tokens");
        if (plan.refusal() != null) {
            rows.put("Does not fit", plan.refusal());
        }
        return rows.entrySet().stream()
                .map(row -> "%-19s%s".formatted(row.getKey(), row.getValue()))
                .collect(Collectors.joining(System.lineSeparator()));
    }

    private static String number(Number value) {
        return NumberFormat.getInstance(Locale.US).format(value);
    }

    private static String size(long bytes) {
        return String.format(
                Locale.US, "%,.2f %s", (double) bytes / (bytes < GIB ? MIB : GIB), bytes < GIB ? "MiB" : "GiB");
    }
}
