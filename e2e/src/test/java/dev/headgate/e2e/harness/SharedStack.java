package dev.headgate.e2e.harness;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;

/**
 * Gives each {@link Stack} parameter the same stack of the tiny Llama, in float32, which JUnit stops after the last test.
 * Its users only send requests, and assume nothing of its counters or of what others have left in its cache.
 */
public final class SharedStack implements ParameterResolver {
    public static final String MODEL = "tiny";
    public static final String ORIGIN = "https://app.example";

    /** Less than the model's context. */
    public static final int POOL_TOKENS = 4096;

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        return parameter.getParameter().getType() == Stack.class;
    }

    @Override
    public Stack resolveParameter(ParameterContext parameter, ExtensionContext context) {
        return context.getRoot()
                .getStore(ExtensionContext.Namespace.GLOBAL)
                .computeIfAbsent(SharedStack.class, _ -> serve(), Stack.class);
    }

    private static Stack serve() {
        return Stack.serve(
                Fixture.LLAMA.folder(),
                "--served-model-name=" + MODEL,
                "--max-total-tokens=" + POOL_TOKENS,
                "--dtype=float32",
                "--kv-cache-dtype=float32",
                "--ttft-deadline=1h",
                "--cors-origins=" + ORIGIN,
                "--chat-template=" + writeTemplate());
    }

    /** Qwen2.5's for a chat with tools, and otherwise the one with which the answers were recorded. */
    private static Path writeTemplate() {
        try {
            String withTools = Files.readString(
                    Checkout.ROOT.resolve("libs/model-files/src/test/resources/templates/qwen2.5.jinja"));
            String recorded = Json.parse(Files.readString(Fixture.LLAMA.folder().resolve("tokenizer_config.json")))
                    .required("chat_template")
                    .textValue();
            return Files.writeString(
                    Checkout.ROOT.resolve("e2e/target/shared-stack.jinja"),
                    "{% if tools %}" + withTools + "{% else %}" + recorded + "{% endif %}");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
