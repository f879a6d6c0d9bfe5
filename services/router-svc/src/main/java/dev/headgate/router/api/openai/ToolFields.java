package dev.headgate.router.api.openai;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.Conversation;
import dev.headgate.router.api.pipeline.tools.Tool;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Reads the tools of a chat request, and what it demands of them. */
final class ToolFields {
    private static final int MAX_TOOLS = 1024;
    private static final Pattern NAME = Pattern.compile("[\\w.:/-]{1,128}");

    private ToolFields() {}

    /** Whether it has the older {@code functions}, and so expects a {@code function_call} in reply. */
    static boolean hasFunctions(Field request) {
        Field functions = request.get("functions");
        return functions.isPresent() && !functions.list(MAX_TOOLS).isEmpty();
    }

    static Conversation.Tools read(Field request) {
        Field tools = request.get("tools");
        Field older = request.get("function_call");
        if (!hasFunctions(request)) {
            if (older.isPresent()
                    && !List.of("none", "auto").contains(older.value().asText())) {
                throw older.invalid("needs 'functions'");
            }
            return read(
                    tools,
                    request.get("tool_choice"),
                    request.get("parallel_tool_calls").flag(true));
        }
        Field functions = request.get("functions");
        if (!tools.value().isEmpty()) {
            throw functions.invalid("cannot be given together with 'tools'");
        }
        ArrayNode offered = JsonNodeFactory.instance.arrayNode();
        for (Field function : functions.list(MAX_TOOLS)) {
            name(function.object().get("name"));
            offered.addObject().put("type", "function").set("function", function.value());
        }
        JsonNode choice =
                older.value().isObject() ? offered.objectNode().set("function", older.value()) : older.value();
        return read(new Field(functions.path(), offered), new Field(older.path(), choice), false);
    }

    private static Conversation.Tools read(Field offered, Field choice, boolean parallel) {
        List<Tool> tools = offered.isPresent()
                ? offered.list(MAX_TOOLS).stream().map(ToolFields::tool).toList()
                : List.of();
        Field allowed =
                new Field(choice.path() + ".allowed_tools", choice.value().path("allowed_tools"));
        boolean named = choice.value().isObject() && !allowed.isPresent();
        String mode = named
                ? "required"
                : choice.isPresent() ? (allowed.isPresent() ? allowed.get("mode") : choice).text() : "auto";
        if (!List.of("auto", "none", "required").contains(mode)) {
            throw choice.invalid("must be auto, none, required, or an object that names a function");
        }
        if (choice.value().isObject()) {
            Set<String> wanted = (named ? List.of(choice) : allowed.get("tools").list(MAX_TOOLS))
                    .stream()
                            .map(each -> each.get("function").get("name").text())
                            .collect(Collectors.toSet());
            tools = tools.stream().filter(tool -> wanted.contains(tool.name())).toList();
        }
        if (mode.equals("none") || (mode.equals("auto") && tools.isEmpty())) {
            return new Conversation.Tools(offered, List.of(), false, parallel);
        }
        if (tools.isEmpty()) {
            throw choice.invalid("demands a call of a tool that is not in '" + offered.path() + "'");
        }
        return new Conversation.Tools(offered, tools, mode.equals("required"), parallel && !named);
    }

    private static Tool tool(Field tool) {
        Field type = tool.object().get("type");
        if (type.isPresent() && !type.text().equals("function")) {
            throw type.unsupported("send only tools of type \"function\"");
        }
        Field function = tool.get("function").object();
        Field parameters = function.get("parameters");
        // Arguments are an object, whether or not the schema says so.
        ObjectNode schema = JsonNodeFactory.instance.objectNode();
        if (parameters.isPresent()) {
            schema.setAll((ObjectNode) parameters.object().value());
        }
        if (schema.isEmpty()) {
            schema.putObject("properties");
        }
        schema.put("type", "object");
        return new Tool(
                name(function.get("name")),
                schema,
                function.get("strict").flag() || tool.get("strict").flag());
    }

    private static String name(Field name) {
        if (!NAME.matcher(name.text()).matches()) {
            throw name.invalid("must be 1 to 128 letters, digits, or any of _ . : / -");
        }
        return name.text();
    }
}
