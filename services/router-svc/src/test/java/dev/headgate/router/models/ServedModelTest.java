package dev.headgate.router.models;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.modelfiles.ModelFolder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ServedModelTest {
    private static final Path FIXTURE = Path.of(System.getProperty("headgate.root"), "fixtures", "qwen2");

    @TempDir
    Path folder;

    @Test
    void aFineTuneThatKeptItsBasesEosIdAlsoStopsAtItsTokenizersEosToken() throws IOException {
        for (String name :
                List.of("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json")) {
            Files.writeString(
                    folder.resolve(name),
                    Files.readString(FIXTURE.resolve(name)).replaceAll("(\"eos_token_id\": )(2|\\[2, 0])", "$10"));
        }
        ModelFolder model = ModelFolder.local(folder);

        assertThat(model.config().eosTokenIds()).containsExactly(0);
        assertThat(ServedModel.load(model, "tuned", ServedModel.Options.DEFAULT).eosIds())
                .containsExactly(0, 2);
    }
}
