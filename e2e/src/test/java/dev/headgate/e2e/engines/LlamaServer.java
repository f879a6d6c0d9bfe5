package dev.headgate.e2e.engines;

import java.util.ArrayList;
import java.util.List;

/** llama.cpp's server, with four slots that share 4,096 tokens. */
public final class LlamaServer extends RealEngine {
    private LlamaServer() {}

    /** @param flags such as {@code --metrics}, or {@code "--parallel", "2"}. They override the defaults. */
    public static LlamaServer start(String... flags) {
        var server = new LlamaServer();
        List<String> line = new ArrayList<>(List.of(tool("llama.cpp/bin/llama-server"), "--model", tool(GGUF)));
        line.addAll(List.of(
                "--host", "127.0.0.1", "--port", String.valueOf(server.url().getPort()), "--offline"));
        line.addAll(List.of("--alias", MODEL, "--ctx-size", "4096", "--threads", "1"));
        line.addAll(List.of(flags));
        server.run(line, "/health");
        return server;
    }

    public int busySlots() {
        return (int) endpoint()
                .get("/slots")
                .json()
                .valueStream()
                .filter(slot -> slot.required("is_processing").booleanValue())
                .count();
    }

    @Override
    public boolean isIdle() {
        return busySlots() == 0;
    }
}
