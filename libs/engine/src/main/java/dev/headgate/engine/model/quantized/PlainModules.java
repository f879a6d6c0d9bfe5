package dev.headgate.engine.model.quantized;

import dev.headgate.modelfiles.ModelConfig;
import java.util.List;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Stream;

/** The modules that a config says were left unquantised. Only {@code plan} and random weights depend on it, as tensors overrule it. */
public record PlainModules(List<Pattern> patterns) {
    static PlainModules read(ModelConfig config) {
        return new PlainModules(config.section("quantization_config").stream()
                .flatMap(PlainModules::expressions)
                .flatMap(PlainModules::compile)
                .toList());
    }

    /** In the spellings of transformers, vLLM's FP8, compressed-tensors and GPTQModel. */
    private static Stream<String> expressions(ModelConfig section) {
        Stream<String> listed = Stream.of("modules_to_not_convert", "ignored_layers", "ignore")
                .flatMap(key -> section.texts(key).stream())
                .map(name -> name.startsWith("re:")
                        ? "^" + name.substring(3)
                        : "(^|[.])" + Pattern.quote(name).replace("*", "\\E.*\\Q") + "([.]|$)");
        Stream<String> dynamic = section.section("dynamic").stream()
                .flatMap(rules -> rules.keys().stream())
                .filter(rule -> rule.startsWith("-:"))
                .map(rule -> "^" + rule.substring(2));
        return Stream.concat(listed, dynamic);
    }

    private static Stream<Pattern> compile(String expression) {
        try {
            return Stream.of(Pattern.compile(expression));
        } catch (PatternSyntaxException _) {
            // Python's syntax differs in places, and a wrong estimate must not stop a start.
            return Stream.empty();
        }
    }

    boolean has(String module) {
        String wrapped = module.replaceFirst("^model[.]", "model.language_model.");
        return patterns.stream()
                .anyMatch(pattern -> pattern.matcher(module).find()
                        || pattern.matcher(wrapped).find());
    }
}
