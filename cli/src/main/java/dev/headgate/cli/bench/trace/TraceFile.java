package dev.headgate.cli.bench.trace;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.MappingIterator;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.headgate.cli.bench.BenchException;
import dev.headgate.launch.Spelling;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;

/** Reads Mooncake's format: a JSON object for each request. */
final class TraceFile {
    static final int BLOCK_TOKENS = 512;

    private static final int MOST_LINES = 200_000;
    private static final int MOST_TOKENS = 4 << 20;
    private static final long MOST_BLOCKS = 4_000_000;

    private static final String NOT_JSON = "this is not JSON; a trace has one object on each line";

    private static final List<String> KEYS = List.of("timestamp", "input_length", "output_length", "hash_ids");

    private final Path file;
    private int lineNumber;

    private TraceFile(Path file) {
        this.file = file;
    }

    /** The first {@code limit} requests, in order of arrival. */
    static List<TraceRequest> read(Path file, int limit) {
        return new TraceFile(file).read(limit);
    }

    private List<TraceRequest> read(int limit) {
        List<TraceRequest> lines = new ArrayList<>();
        long blocks = 0;
        try (InputStream in = Files.newInputStream(file);
                MappingIterator<JsonNode> values =
                        new ObjectMapper().readerFor(JsonNode.class).readValues(in)) {
            while (lines.size() < limit && values.hasNextValue()) {
                lineNumber = values.getParser().currentTokenLocation().getLineNr();
                lines.add(line(next(values)));
                blocks += lines.getLast().blockIds().length;
                if (lines.size() > MOST_LINES || blocks > MOST_BLOCKS) {
                    throw problem("the trace is too long to hold; take a part of it with --lines");
                }
            }
        } catch (JsonProcessingException e) {
            lineNumber = e.getLocation() == null ? lineNumber : e.getLocation().getLineNr();
            throw problem(NOT_JSON);
        } catch (NoSuchFileException e) {
            throw new BenchException(file + " does not exist", e);
        } catch (IOException e) {
            throw new BenchException("cannot read " + file + ": " + e.getMessage(), e);
        }
        if (lines.isEmpty()) {
            throw new BenchException(file + " holds no request");
        }
        lines.sort(Comparator.comparingDouble(TraceRequest::atMillis));
        return lines;
    }

    /** An object that is not closed is noticed only on a later line. */
    private JsonNode next(MappingIterator<JsonNode> values) throws IOException {
        try {
            return values.nextValue();
        } catch (JsonProcessingException _) {
            throw problem(NOT_JSON);
        }
    }

    private TraceRequest line(JsonNode json) {
        JsonNode timestamp = field(json, "timestamp");
        if (!timestamp.isNumber() || !Double.isFinite(timestamp.doubleValue())) {
            throw problem("timestamp must be a number of milliseconds");
        }
        int input = length(json, "input_length", 1);
        JsonNode ids = field(json, "hash_ids");
        if (!ids.isArray() || !ids.valueStream().allMatch(JsonNode::canConvertToExactIntegral)) {
            throw problem("hash_ids must be a list of whole numbers");
        }
        int blocks = Math.ceilDiv(input, BLOCK_TOKENS);
        if (ids.size() != blocks) {
            throw problem("an input_length of " + input + " needs " + blocks + " hash_ids, one for each " + BLOCK_TOKENS
                    + " tokens, and there are " + ids.size());
        }
        return new TraceRequest(
                timestamp.doubleValue(),
                input,
                Math.max(1, length(json, "output_length", 0)),
                ids.valueStream().mapToLong(JsonNode::longValue).toArray(),
                BLOCK_TOKENS);
    }

    private int length(JsonNode json, String field, int least) {
        JsonNode value = field(json, field);
        if (!value.canConvertToExactIntegral() || value.doubleValue() < least || value.doubleValue() > MOST_TOKENS) {
            throw problem(field + " must be a whole number from " + least + " to " + MOST_TOKENS);
        }
        return value.intValue();
    }

    /** With underscores or with dashes. */
    private JsonNode field(JsonNode json, String name) {
        JsonNode value = json.has(name) ? json.get(name) : json.path(name.replace('_', '-'));
        if (value.isMissingNode()) {
            for (Map.Entry<String, JsonNode> other : json.properties()) {
                if (!KEYS.contains(other.getKey().replace('-', '_'))
                        && !Spelling.hint(other.getKey(), List.of(name.replace('_', '-')), "")
                                .isEmpty()) {
                    throw problem("unknown key '" + other.getKey() + "'; did you mean " + name + "?");
                }
            }
        }
        return value;
    }

    private BenchException problem(String what) {
        return new BenchException(file + ", line " + lineNumber + ": " + what);
    }
}
