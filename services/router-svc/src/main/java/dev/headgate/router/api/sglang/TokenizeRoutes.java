package dev.headgate.router.api.sglang;

import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.Json;
import dev.headgate.router.api.openai.ChatDialect;
import dev.headgate.router.api.openai.SharedFields;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.api.pipeline.PromptTokenizer;
import dev.headgate.router.api.pipeline.RequestedModel;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.ServedModel;
import io.vertx.ext.web.Router;
import java.util.List;

/** {@code /tokenize} and {@code /detokenize}, with the fields of both vLLM's and SGLang's. */
public final class TokenizeRoutes {
    private TokenizeRoutes() {}

    public static void register(Router router, ApiRoutes routes) {
        for (String base : List.of("", "/v1")) {
            routes.answer(
                    router,
                    base + "/tokenize",
                    ErrorFormat.OPENAI,
                    (body, _) -> tokenize(body, RequestedModel.in(routes.models(), body)));
            routes.answer(
                    router,
                    base + "/detokenize",
                    ErrorFormat.OPENAI,
                    (body, _) -> detokenize(
                            body, RequestedModel.in(routes.models(), body).model()));
        }
    }

    private static Json.Members tokenize(Field body, ModelRegistry.Entry served) {
        ServedModel model = served.model();
        var tokenizer = new PromptTokenizer(model, PromptTokenizer.MOST_TOKENS);
        int[] ids;
        if (body.get("messages").isPresent()) {
            ids = tokenizer.chat(ChatDialect.conversation(body));
        } else {
            var raw = new SharedFields(body, body, model).rawPrompt(body.get("prompt"));
            ids = raw.value().text().isEmpty()
                    ? model.tokenizer().encode("", raw.addSpecialTokens())
                    : tokenizer.prompts(raw, 1).getFirst();
        }
        return json -> {
            json.writeNumberField("count", ids.length);
            json.writeNumberField("max_model_len", served.contextTokens());
            json.writeFieldName("tokens");
            json.writeArray(ids, 0, ids.length);
        };
    }

    private static Json.Members detokenize(Field body, ServedModel model) {
        int[] ids = body.get("tokens").tokenIds(model.vocabSize());
        String all = model.tokenizer().decodeAll(ids);
        String text =
                body.get("skip_special_tokens").flag(true) ? model.tokenizer().decode(ids) : all;
        return json -> {
            json.writeStringField("prompt", all);
            json.writeStringField("text", text);
        };
    }
}
