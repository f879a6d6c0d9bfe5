package dev.headgate.runtime.cuda;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.launch.Role;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Token;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A model folder with transformers' answers. As a program, it prints the tokens that float32 gives for one. */
@JsonIgnoreProperties(ignoreUnknown = true)
public record Fixture(List<Case> cases) {
    @JsonIgnoreProperties(ignoreUnknown = true)
    record Case(String name, int[] promptIds, int[] outputIds, int[][] topIds, float[][] topLogprobs) {
        /** Generates the tokens from {@code from} up to {@code to}, given the expected ones before them. */
        Generation generation(int from, int to) {
            return Generation.of(
                            "check-" + from + "-" + promptIds.length, promptIds, to, new int[0], Sampling.greedy(20))
                    .resumed(0, Arrays.copyOf(outputIds, from));
        }

        Stream<Float> errors(Token token) {
            List<Integer> ids = Arrays.stream(token.logprobs().topIds()).boxed().toList();
            // One that is not reported at all is as wrong as can be.
            return IntStream.range(0, 5).mapToObj(rank -> {
                int place = ids.indexOf(topIds[token.index()][rank]);
                return place < 0
                        ? Float.POSITIVE_INFINITY
                        : Math.abs(token.logprobs().topValues()[place] - topLogprobs[token.index()][rank]);
            });
        }
    }

    static Path folder(String name) {
        return Path.of(System.getProperty("headgate.root"), "fixtures", name);
    }

    /** A GGUF file has its answers beside it. */
    static Fixture read(Path model) throws IOException {
        Path answers = Files.isDirectory(model)
                ? model.resolve("expected.json")
                : model.resolveSibling(model.getFileName().toString().replace(".gguf", ".expected.json"));
        return JsonMapper.builder()
                .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
                .build()
                .readValue(answers.toFile(), Fixture.class);
    }

    static List<String> flags(Path folder, boolean float32, String... more) {
        return Stream.concat(
                        Stream.of(
                                "--model-path=" + folder,
                                "--dtype=" + (float32 ? "float32" : "auto"),
                                "--kv-cache-dtype=" + (float32 ? "float32" : "auto"),
                                "--max-total-tokens=4096",
                                "--chunked-prefill-size=200",
                                "--max-running-requests=8"),
                        Stream.of(more))
                .toList();
    }

    public static void main(String[] arguments) {
        Path folder = Path.of(arguments[0]);
        try {
            List<Case> cases = read(folder).cases();
            if (cases == null || cases.stream().anyMatch(one -> one.promptIds() == null || one.outputIds() == null)) {
                throw new IOException("expected.json needs cases, each with prompt_ids and output_ids");
            }
            int longest = cases.stream()
                    .mapToInt(one -> one.promptIds().length + one.outputIds().length)
                    .max()
                    .orElse(1);
            List<String> flags = new ArrayList<>(flags(folder, true));
            flags.replaceAll(flag ->
                    flag.startsWith("--max-total-tokens") ? "--max-total-tokens=" + Math.max(1024, longest) : flag);
            try (var node = new Node(Role.DECODE, Gpus.open(), flags)) {
                System.out.println(cases.stream()
                        .map(one -> node.compute(one.generation(0, one.outputIds().length)))
                        .toList());
            }
            System.exit(0);
        } catch (IOException | InterruptedException | RuntimeException | AssertionError e) {
            System.err.println("cuda-check: " + e.getMessage());
            System.exit(1);
        }
    }
}
