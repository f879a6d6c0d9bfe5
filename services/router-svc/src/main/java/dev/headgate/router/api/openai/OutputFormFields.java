package dev.headgate.router.api.openai;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.RequestJson;
import dev.headgate.router.api.pipeline.OutputForm;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads what a request demands of its output's form, in the spellings of OpenAI, vLLM, SGLang and llama.cpp. */
final class OutputFormFields {
    private static final int MAX_CHOICES = 100_000;
    private static final List<String> SCHEMAS = List.of("json_schema", "guided_json", "structured_outputs.json");
    private static final List<String> REGEXES = List.of("regex", "guided_regex", "structured_outputs.regex");
    private static final List<String> CHOICES = List.of("guided_choice", "structured_outputs.choice");
    private static final Set<String> STRUCTURED_OUTPUTS = Set.of("json", "json_object", "regex", "choice");

    /** The last two are other APIs' names for {@code response_format}. */
    private static final List<String> UNSUPPORTED = List.of(
            "grammar",
            "grammar_lazy",
            "grammar_triggers",
            "ebnf",
            "guided_grammar",
            "guided_whitespace_pattern",
            "structural_tag",
            "guided_decoding",
            "format",
            "output_format");

    private static final List<String> ALL_KEYS = Stream.of(
                    SCHEMAS, REGEXES, CHOICES, UNSUPPORTED, List.of("response_format", "structured_outputs"))
            .flatMap(List::stream)
            .filter(key -> !key.contains("."))
            .toList();

    private OutputFormFields() {}

    /**
     * @param options where the route has them: the body itself, or SGLang's {@code sampling_params}
     * @return null if the output is free
     */
    static @Nullable OutputForm read(Field body, Field options) {
        refuseOthers(body, options);
        Field format = options.get("response_format");
        String type = format.isPresent() ? format.get("type").text() : "text";
        if (!List.of("text", "json_object", "json_schema").contains(type)) {
            throw format.get("type").invalid("must be text, json_object or json_schema");
        }
        List<OutputForm> forms = new ArrayList<>();
        Field wrapper = format.get("json_schema");
        boolean strict = wrapper.get("strict").flag() || format.get("strict").flag();
        if (wrapper.isPresent()
                || (type.equals("json_schema") && !format.get("schema").isPresent())) {
            forms.add(new OutputForm.Json(wrapper.object().get("schema").object(), strict));
        }
        if (format.get("schema").isPresent()) {
            forms.add(new OutputForm.Json(schema(format.get("schema")), strict));
        }
        // These have no way to say that they are strict, so they are.
        SCHEMAS.stream()
                .map(path -> at(options, path))
                .filter(given -> given.isPresent() && !"".equals(given.value().textValue()))
                .forEach(given -> forms.add(new OutputForm.Json(schema(given), true)));
        add(forms, options, REGEXES, OutputForm.Regex::new);
        add(forms, options, CHOICES, given -> new OutputForm.Choice(given, texts(given)));
        Field anyObject = options.get("structured_outputs").get("json_object");
        boolean hasSchema = forms.stream().anyMatch(OutputForm.Json.class::isInstance);
        if ((anyObject.flag() || type.equals("json_object")) && !hasSchema) {
            String path = anyObject.flag() ? anyObject.path() : format.path();
            forms.add(new OutputForm.Json(
                    new Field(path, JsonNodeFactory.instance.objectNode().put("type", "object")), true));
        }
        return only(forms);
    }

    private static @Nullable OutputForm only(List<OutputForm> forms) {
        if (forms.isEmpty()) {
            return null;
        }
        Field first = forms.getFirst().source();
        for (OutputForm other : forms) {
            if (other.getClass() != forms.getFirst().getClass()
                    || !other.source().value().equals(first.value())) {
                throw other.source()
                        .invalid("asks for another form than '" + first.path() + "'; send only one of them");
            }
        }
        return forms.stream()
                .filter(form -> form instanceof OutputForm.Json json && json.strict())
                .findFirst()
                .orElse(forms.getFirst());
    }

    /** A demand that is not read must not pass for one that was met. */
    private static void refuseOthers(Field body, Field options) {
        Field structured = options.get("structured_outputs");
        Stream<Field> unsupported = Stream.concat(
                UNSUPPORTED.stream().map(options::get),
                structured
                        .value()
                        .propertyStream()
                        .map(Map.Entry::getKey)
                        .filter(key -> !STRUCTURED_OUTPUTS.contains(key) && !key.startsWith("_"))
                        .map(key -> new Field(
                                structured.path() + "." + Field.shorten(key),
                                structured.value().get(key))));
        Stream.concat(
                        unsupported,
                        Stream.of(new Field("text.format", body.value().at("/text/format"))))
                .filter(OutputFormFields::asksSomething)
                .forEach(given -> {
                    throw given.unsupported("use 'response_format', 'regex' or 'guided_choice'");
                });
        Stream.of(body, body.get("sampling_params"), body.get("extra_body"))
                .filter(place -> place.value().isObject() && !place.path().equals(options.path()))
                .flatMap(place -> ALL_KEYS.stream().map(place::get))
                .filter(OutputFormFields::asksSomething)
                .forEach(given -> {
                    throw given.invalid("belongs "
                            + (options.path().isEmpty() ? "at the top of the body" : "in '" + options.path() + "'"));
                });
    }

    private static boolean asksSomething(Field given) {
        return given.isPresent()
                && !Set.of("\"\"", "[]", "{}", "false", "{\"type\":\"text\"}")
                        .contains(given.value().toString());
    }

    private static void add(
            List<OutputForm> forms, Field options, List<String> paths, Function<Field, OutputForm> reader) {
        paths.stream()
                .map(path -> at(options, path))
                .filter(OutputFormFields::asksSomething)
                .map(reader)
                .forEach(forms::add);
    }

    private static Field at(Field object, String path) {
        int dot = path.indexOf('.');
        return dot < 0 ? object.get(path) : object.get(path.substring(0, dot)).get(path.substring(dot + 1));
    }

    private static Field schema(Field given) {
        return given.value().isTextual() ? RequestJson.parseEmbedded(given) : given.object();
    }

    private static List<String> texts(Field list) {
        return list.list(MAX_CHOICES).stream().map(Field::text).toList();
    }
}
