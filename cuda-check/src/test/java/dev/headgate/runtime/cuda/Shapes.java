package dev.headgate.runtime.cuda;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Model folders that hold only a config, for random weights. */
final class Shapes {
    private Shapes() {}

    /** A DeepSeek-V4 fixture's widths, with layers that alternate as V4-Flash's do. */
    static Path flashLayersOf(String fixture, int layers, int experts, Path folder) throws IOException {
        var json = new ObjectMapper();
        var config = (ObjectNode)
                json.readTree(Fixture.folder(fixture).resolve("config.json").toFile());
        ArrayNode ratios = config.put("num_hidden_layers", layers)
                .put("num_hash_layers", 0)
                .put("n_routed_experts", experts)
                .putArray("compress_ratios");
        for (int layer = 0; layer <= layers; layer++) {
            ratios.add(layer % 2 == 0 ? 4 : 128);
        }
        json.writeValue(Files.createDirectories(folder).resolve("config.json").toFile(), config);
        return folder;
    }
}
