package dev.headgate.modelfiles;

/** DeepSeek-V4's chat format. {@code thinking} or {@code enable_thinking} selects the thinking mode. */
final class DeepseekFormat {
    /**
     * Consecutive user and tool messages are one turn. Without tools, reasoning is kept only after the last of them. The
     * model was trained on the wording that presents the tools.
     */
    static final String TEMPLATE = """
            {%- set thinks = thinking or enable_thinking %}
            {%- set last = namespace(user=-1) %}
            {%- for message in messages %}
                {%- if message.role in ['user', 'tool'] %}{% set last.user = loop.index0 %}{% endif %}
            {%- endfor %}
            {{- '<｜begin▁of▁sentence｜>' }}
            {%- if tools %}
                {%- if messages[0].role == 'system' %}{{ messages[0].content }}{% endif %}
                {{- '\\n\\n## Tools\\n\\nYou have access to a set of tools to help answer the user\\'s question. ' }}
                {{- 'You can invoke tools by writing a "<｜DSML｜tool_calls>" block like the following:\\n\\n' }}
                {{- '<｜DSML｜tool_calls>\\n<｜DSML｜invoke name="$TOOL_NAME">\\n' }}
                {{- '<｜DSML｜parameter name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</｜DSML｜parameter>\\n' }}
                {{- '...\\n</｜DSML｜invoke>\\n<｜DSML｜invoke name="$TOOL_NAME2">\\n...\\n</｜DSML｜invoke>\\n' }}
                {{- '</｜DSML｜tool_calls>\\n\\nString parameters should be specified as is and set `string="true"`. ' }}
                {{- 'For all other types (numbers, booleans, arrays, objects), pass the value in JSON format and set ' }}
                {{- '`string="false"`.\\n\\nIf thinking_mode is enabled (triggered by <think>), you MUST output your ' }}
                {{- 'complete reasoning inside <think>...</think> BEFORE any tool calls or final response.\\n\\n' }}
                {{- 'Otherwise, output directly after </think> with tool calls or final response.\\n\\n' }}
                {{- '### Available Tool Schemas\\n\\n' }}
                {%- for tool in tools %}{{ (tool.function | tojson) + '\\n' }}{% endfor %}
                {{- '\\nYou MUST strictly follow the above defined tool name and parameter schemas to invoke tool calls.\\n' }}
            {%- endif %}
            {%- for message in messages %}
                {%- set open = thinks and (tools or loop.index0 >= last.user) %}
                {%- if message.role == 'system' %}
                    {{- '' if tools and loop.first else message.content }}
                {%- elif message.role in ['user', 'tool'] %}
                    {{- '\\n\\n' if not loop.first and messages[loop.index0 - 1].role in ['user', 'tool'] else '<｜User｜>' }}
                    {{- message.content if message.role == 'user' else '<tool_result>' + message.content + '</tool_result>' }}
                {%- elif message.role == 'assistant' %}
                    {%- if open %}{{ (message.reasoning_content or '') + '</think>' }}{% endif %}
                    {{- message.content }}
                    {%- if message.tool_calls %}
                        {{- '\\n\\n<｜DSML｜tool_calls>\\n' }}
                        {%- for call in message.tool_calls %}
                            {{- '<｜DSML｜invoke name="' + call.function.name + '">\\n' }}
                            {%- for key, value in call.function.arguments | items %}
                                {{- ('' if loop.first else '\\n') + '<｜DSML｜parameter name="' + key + '" string="' }}
                                {{- 'true">' + value if value is string else 'false">' + (value | tojson) }}
                                {{- '</｜DSML｜parameter>' }}
                            {%- endfor %}
                            {{- '\\n</｜DSML｜invoke>\\n' }}
                        {%- endfor %}
                        {{- '</｜DSML｜tool_calls>' }}
                    {%- endif %}
                    {{- '<｜end▁of▁sentence｜>' }}
                {%- else %}
                    {{- raise_exception('DeepSeek-V4 has no role ' + message.role) }}
                {%- endif %}
                {%- set answered = add_generation_prompt if loop.last else messages[loop.index].role == 'assistant' %}
                {%- if answered and (message.role in ['user', 'tool'] or loop.last) %}
                    {{- '<｜Assistant｜>' + ('<think>' if open else '</think>') }}
                {%- endif %}
            {%- endfor -%}
            """;

    private DeepseekFormat() {}
}
