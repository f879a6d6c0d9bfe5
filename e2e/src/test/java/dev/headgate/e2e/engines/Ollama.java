package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Poll;
import dev.headgate.e2e.harness.Response;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** {@code ollama serve}, with a temporary home, no cloud, one slot, and the model loaded. */
public final class Ollama extends RealEngine {
    private static final Duration PROBE_TIME = Duration.ofSeconds(2);

    /** The template leaves a last message of the assistant's open, as llama-server does. */
    private static final String SETTINGS = """
            PARAMETER num_thread 1
            TEMPLATE "{{- range $i, $m := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}<|im_start|>{{ .Role }}
            {{ .Content }}{{ if not (and $last (eq .Role `assistant`)) }}<|im_end|>
            {{ if $last }}<|im_start|>assistant
            {{ end }}{{ end }}{{ end }}"
            """;

    private final Path home;
    private final List<String> environment;

    private Ollama(String... variables) throws IOException {
        home = Files.createTempDirectory("ollama-");
        environment = new ArrayList<>(List.of("env", "-i", "HOME=" + home, "OLLAMA_NO_CLOUD=1"));
        environment.add("OLLAMA_HOST=" + url().getAuthority());
        environment.addAll(List.of(variables));
    }

    /** @param variables such as {@code OLLAMA_NUM_PARALLEL=2} */
    public static Ollama start(String... variables) {
        try {
            var ollama = new Ollama(variables);
            ollama.run(ollama.line("serve"), "/api/version");
            ollama.load();
            return ollama;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void load() throws IOException {
        Path file = Files.writeString(home.resolve("Modelfile"), "FROM " + tool(GGUF) + "\n" + SETTINGS);
        try (Command create =
                Command.program(line("create", MODEL, "--file", file.toString()).toArray(String[]::new))) {
            assertThat(create.awaitExit()).as(create::output).isZero();
        }
        Response loaded = endpoint()
                .post("/api/generate", json("{model:%s, keep_alive:-1}", MODEL).toString())
                .response();
        assertThat(loaded.status()).as(loaded::body).isEqualTo(200);
    }

    private List<String> line(String... arguments) {
        List<String> line = new ArrayList<>(environment);
        line.add(tool("ollama/bin/ollama"));
        line.addAll(List.of(arguments));
        return line;
    }

    /** Ollama reports no load, so this asks for a token and sees if it comes soon. With more slots, it finds only one free. */
    @Override
    public boolean isIdle() {
        String probe = json("{model:%s, prompt:'Hi', max_tokens:1, stream:true}", MODEL)
                .toString();
        try (Call call = endpoint().post("/v1/completions", probe)) {
            Poll.eventually(PROBE_TIME, () -> assertThat(call.events()).contains("[DONE]"));
            return true;
        } catch (AssertionError _) {
            return false;
        }
    }

    @Override
    public void close() {
        super.close();
        try (Command remove = Command.program("rm", "-rf", home.toString())) {
            assertThat(remove.awaitExit()).as(remove::output).isZero();
        }
    }
}
