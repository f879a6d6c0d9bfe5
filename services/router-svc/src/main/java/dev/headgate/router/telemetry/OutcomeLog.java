package dev.headgate.router.telemetry;

import dev.headgate.router.request.Outcome;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jboss.logging.Logger;
import org.jboss.logmanager.ExtLogRecord;
import org.jboss.logmanager.Level;
import org.jspecify.annotations.Nullable;

/** Gives each ended request its one log line. */
public final class OutcomeLog {
    private static final Logger LOG = Logger.getLogger(OutcomeLog.class);

    private OutcomeLog() {}

    public static void write(Outcome outcome) {
        if (LOG.isInfoEnabled()) {
            LOG.info(line(outcome));
        }
    }

    /** For JSON logs, which then have each value as a field under {@code mdc} too. */
    public static void writeWithFields(Outcome outcome) {
        Map<String, String> fields = fields(outcome);
        fields.put("request_id", outcome.requestId());
        // On the record itself: Quarkus keeps no MDC on an event loop outside a request.
        var record = new ExtLogRecord(
                Level.INFO, line(outcome), ExtLogRecord.FormatStyle.NO_FORMAT, OutcomeLog.class.getName());
        record.setLoggerName(LOG.getName());
        record.setMdc(fields);
        java.util.logging.Logger.getLogger(LOG.getName()).log(record);
    }

    static String line(Outcome outcome) {
        var line = new StringBuilder("request ").append(outcome.requestId());
        fields(outcome)
                .forEach((name, value) ->
                        line.append(' ').append(name).append('=').append(value));
        return line.toString();
    }

    private static Map<String, String> fields(Outcome outcome) {
        Map<String, String> fields = new LinkedHashMap<>();
        fields.put("cause", outcome.cause());
        fields.put("stage", outcome.stage().name().toLowerCase(Locale.ROOT));
        fields.put("tenant", outcome.tenant());
        fields.put("prompt", Integer.toString(outcome.promptTokens()));
        fields.put("cached", Integer.toString(outcome.cachedTokens()));
        fields.put("output", Integer.toString(outcome.outputTokens()));
        fields.put("attempts", Integer.toString(outcome.attempts()));
        fields.put("predicted_ms", millis(outcome.predicted()));
        fields.put("first_token_ms", millis(outcome.firstToken()));
        fields.put("total_ms", millis(outcome.total()));
        if (outcome.wouldRefuse()) {
            fields.put("would_refuse", "true");
        }
        if (outcome.model() != null) {
            fields.put("model", outcome.model().replace(' ', '_'));
        }
        return fields;
    }

    private static String millis(@Nullable Duration duration) {
        return duration == null ? "-" : Long.toString(duration.toMillis());
    }
}
