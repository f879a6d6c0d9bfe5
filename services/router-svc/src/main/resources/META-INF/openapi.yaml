# The routes that are served by Vert.x. Those of Quarkus REST are generated from their resources,
# and ApiDocument gives every route the Error response.
openapi: 3.1.0
info:
  title: Headgate
  version: 0.1.0
  description: >-
    OpenAI's and Anthropic's APIs. A null field counts as absent and unknown fields are ignored. A known field that
    the server cannot honour, such as grammar or suffix, gets a 400 unless its value is neutral. For a model
    of another engine, requests and replies are that engine's own wherever it has the route.
  license: {name: Apache-2.0, identifier: Apache-2.0}

security: [{}, {key: []}]

paths:
  /v1/chat/completions:
    post:
      operationId: createChatCompletion
      summary: Reply to a conversation
      parameters:
        - $ref: "#/components/parameters/Deadline"
        - $ref: "#/components/parameters/ClientTimeout"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/ChatRequest"}}
      responses:
        "200":
          description: The reply, whole or streamed.
          headers:
            x-request-id: {$ref: "#/components/headers/RequestId"}
          content:
            application/json: {schema: {$ref: "#/components/schemas/ChatCompletion"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/EventStream"}}
  /v1/completions:
    post:
      operationId: createCompletion
      summary: Continue a text or a list of token ids
      parameters:
        - $ref: "#/components/parameters/Deadline"
        - $ref: "#/components/parameters/ClientTimeout"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/CompletionRequest"}}
      responses:
        "200":
          description: The continuation, whole or streamed.
          headers:
            x-request-id: {$ref: "#/components/headers/RequestId"}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Completion"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/EventStream"}}
  /v1/responses:
    post:
      operationId: createResponse
      summary: OpenAI's Responses API
      parameters:
        - $ref: "#/components/parameters/Deadline"
        - $ref: "#/components/parameters/ClientTimeout"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/ResponsesRequest"}}
      responses:
        "200":
          description: The reply, whole or streamed.
          content:
            application/json: {schema: {$ref: "#/components/schemas/ResponseObject"}}
            text/event-stream: {schema: {description: Events that are named for their type.}}
  /v1/responses/{id}:
    get:
      operationId: getResponse
      summary: A response that this router has stored for the tenant
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The response.
          content:
            application/json: {schema: {$ref: "#/components/schemas/ResponseObject"}}
    delete:
      operationId: deleteResponse
      summary: Forget a stored response
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: It is gone.
          content:
            application/json: {schema: {type: object, required: [id, deleted]}}
  /v1/messages:
    post:
      operationId: createMessage
      summary: Anthropic's Messages API
      parameters:
        - $ref: "#/components/parameters/Deadline"
        - $ref: "#/components/parameters/ClientTimeout"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/MessagesRequest"}}
      responses:
        "200":
          description: The reply, whole or streamed.
          content:
            application/json: {schema: {$ref: "#/components/schemas/AnthropicMessage"}}
            text/event-stream: {schema: {description: Events that are named for their type.}}
  /v1/messages/count_tokens:
    post:
      operationId: countMessageTokens
      summary: The tokens of the prompt that such a request would have
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/MessagesRequest"}}
      responses:
        "200":
          description: The count. It is an estimate for another engine's model.
          content:
            application/json: {schema: {type: object, required: [input_tokens], properties: {input_tokens: {type: integer}}}}
  /generate:
    post:
      operationId: generate
      summary: SGLang's own route
      parameters:
        - $ref: "#/components/parameters/Deadline"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/GenerateRequest"}}
      responses:
        "200":
          description: One result, or a list for several prompts or outputs. A stream's events hold all the text so far.
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Generated"
                  - {type: array, items: {$ref: "#/components/schemas/Generated"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/EventStream"}}
  /v1/embeddings:
    post:
      operationId: createEmbedding
      summary: Embeddings, passed through to another engine; Headgate's own workers have no such route
      parameters:
        - $ref: "#/components/parameters/Deadline"
      requestBody:
        required: true
        content:
          application/json: {schema: {type: object}}
      responses:
        "200":
          description: The engine's own reply.
          content:
            application/json: {schema: {}}
  /v1/rerank:
    post:
      operationId: rerank
      summary: Reranking, passed through to another engine; Headgate's own workers have no such route
      parameters:
        - $ref: "#/components/parameters/Deadline"
      requestBody:
        required: true
        content:
          application/json: {schema: {type: object}}
      responses:
        "200":
          description: The engine's own reply.
          content:
            application/json: {schema: {}}
  /abort_request:
    post:
      operationId: abortRequest
      summary: End one or all of the tenant's requests
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                rid: {type: [string, "null"], description: Needed unless abort_all is true.}
                abort_all: {type: [boolean, "null"], default: false}
      responses:
        "200":
          description: Also when no such request runs.
          content:
            application/json: {schema: {type: object}}
  /tokenize:
    post:
      operationId: tokenize
      summary: The token ids of a prompt or a conversation; also under /v1
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - type: object
                  required: [prompt]
                  properties: {prompt: {type: string}, add_special_tokens: {type: [boolean, "null"], default: true}}
                - $ref: "#/components/schemas/Conversation"
      responses:
        "200":
          description: The ids.
          content:
            application/json:
              schema:
                type: object
                required: [count, max_model_len, tokens]
                properties:
                  count: {type: integer}
                  max_model_len: {type: integer}
                  tokens: {$ref: "#/components/schemas/TokenIds"}
  /detokenize:
    post:
      operationId: detokenize
      summary: The text of token ids; also under /v1
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tokens]
              properties:
                tokens: {$ref: "#/components/schemas/TokenIds"}
                skip_special_tokens: {type: [boolean, "null"], default: true, description: Applies to text.}
      responses:
        "200":
          description: The text.
          content:
            application/json:
              schema:
                type: object
                required: [prompt, text]
                properties: {prompt: {type: string, description: With every token spelled.}, text: {type: string}}

components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: "Any of the server's keys. Needed once it has one."}
    adminKey: {type: http, scheme: bearer, description: "The admin key, or the API key if that is the only key."}

  parameters:
    Deadline:
      name: x-ttft-deadline-ms
      in: header
      description: The longest wait for the first token, in place of the server's deadline.
      schema: {type: number, minimum: 1, maximum: 604800000}
    ClientTimeout:
      name: x-stainless-read-timeout
      in: header
      description: Seconds. It can only shorten the deadline, and is ignored unless it is a usable number.
      schema: {type: string}

  headers:
    RequestId:
      description: Names the request in the completion's id and in the logs.
      schema: {type: string}

  responses:
    Error:
      description: A refusal (400, 401, 403, 404, 405, 408, 409, 413, 415, 429) or a failure (500, 503).
      headers:
        x-request-id: {$ref: "#/components/headers/RequestId"}
        Retry-After: {description: Seconds until a new try is likely to succeed., schema: {type: integer}}
        retry-after-ms: {description: The same in milliseconds., schema: {type: integer}}
        x-should-retry: {description: On a 429 or 5xx that a new try would get too., schema: {type: string, const: "false"}}
      content:
        application/json: {schema: {$ref: "#/components/schemas/Error"}}
    AnthropicError:
      description: The same statuses and headers, in Anthropic's shape.
      content:
        application/json:
          schema:
            type: object
            required: [type, error]
            properties:
              type: {type: string, const: error}
              error: {type: object, required: [type, message]}

  schemas:
    GenerationOptions:
      allOf:
        - $ref: "#/components/schemas/Sampling"
        - type: object
          properties:
            model: {type: [string, "null"], description: "If given, the served model's name."}
            max_tokens: {$ref: "#/components/schemas/TokenLimit"}
            max_completion_tokens: {$ref: "#/components/schemas/TokenLimit"}
            seed: {type: [integer, "null"], format: int64, description: Random if absent.}
            response_format: {$ref: "#/components/schemas/ResponseFormat"}
            json_schema: {type: [object, string, "null"], description: The reply is valid under it. Also guided_json.}
            regex: {type: [string, "null"], description: The whole reply matches it. Also guided_regex.}
            guided_choice: {type: [array, "null"], items: {type: string}, description: The reply is one of these.}
            structured_outputs: {type: [object, "null"], description: "One of json, json_object, regex and choice."}
            cache_salt:
              type: [string, "null"]
              minLength: 1
              maxLength: 1024
              description: Cached prefixes are shared only among requests with the same salt.
            prompt_logprobs: {type: [integer, "null"], minimum: 0, maximum: 20, description: Alternatives for each prompt token.}
            return_token_ids: {type: [boolean, "null"], default: false, description: Adds token_ids and prompt_token_ids.}
            return_tokens_as_token_ids:
              {type: [boolean, "null"], default: false, description: "Spells tokens in logprobs as token_id:123."}
            stream: {type: [boolean, "null"], default: false}
            stream_options:
              type: [object, "null"]
              properties:
                include_usage: {type: [boolean, "null"], default: false}
                continuous_usage_stats: {type: [boolean, "null"], default: false}
    Sampling:
      type: object
      description: The model's generation_config.json may replace these defaults.
      properties:
        temperature: {type: [number, "null"], minimum: 0, maximum: 2, default: 1}
        top_p: {type: [number, "null"], minimum: 0, maximum: 1, default: 1}
        top_k: {type: [integer, "null"], format: int32, minimum: -1, default: 0, description: 0 and -1 are off.}
        min_p: {type: [number, "null"], minimum: 0, maximum: 1, default: 0}
        presence_penalty: {type: [number, "null"], minimum: -2, maximum: 2, default: 0}
        frequency_penalty: {type: [number, "null"], minimum: -2, maximum: 2, default: 0}
        repetition_penalty: {type: [number, "null"], minimum: 0.01, maximum: 100, default: 1}
        n: {type: [integer, "null"], minimum: 1, maximum: 256, default: 1}
        logit_bias:
          type: [object, "null"]
          maxProperties: 1024
          propertyNames: {pattern: "^(0|[1-9][0-9]*)$"}
          additionalProperties: {type: number, minimum: -100, maximum: 100}
        stop:
          anyOf:
            - {type: [string, "null"], minLength: 1, maxLength: 256}
            - {type: array, maxItems: 32, items: {type: string, minLength: 1, maxLength: 256}}
        stop_token_ids: {type: [array, "null"], maxItems: 256, items: {type: integer, minimum: 0}}
        ignore_eos: {type: [boolean, "null"], default: false}
        min_tokens: {type: [integer, "null"], format: int32, minimum: 0, description: No stop holds before so many.}
        include_stop_str_in_output: {type: [boolean, "null"], default: false}
        skip_special_tokens: {type: [boolean, "null"], default: true}
        truncate_prompt_tokens:
          {type: [integer, "null"], format: int32, minimum: -1, description: "Keeps the prompt's last so many, or with -1 what fits."}
    ResponseFormat:
      type: [object, "null"]
      required: [type]
      properties:
        type: {type: string, enum: [text, json_object, json_schema]}
        json_schema:
          type: object
          required: [schema]
          properties:
            schema: {type: object}
            strict: {type: [boolean, "null"], default: false, description: Whether a keyword that cannot be enforced is refused.}
    TokenLimit:
      type: [integer, "null"]
      format: int64
      minimum: 0
      description: If absent or too large, the remaining context. 0 needs echo.
    TokenIds: {type: array, items: {type: integer, minimum: 0}}

    ChatRequest:
      allOf:
        - $ref: "#/components/schemas/GenerationOptions"
        - $ref: "#/components/schemas/Conversation"
        - type: object
          properties:
            logprobs: {type: [boolean, "null"], default: false}
            top_logprobs: {type: [integer, "null"], minimum: 0, maximum: 20, description: Needs logprobs.}
    Conversation:
      type: object
      required: [messages]
      properties:
        messages: {type: array, minItems: 1, maxItems: 32768, items: {$ref: "#/components/schemas/Message"}}
        tools: {type: [array, "null"], maxItems: 1024, items: {$ref: "#/components/schemas/Tool"}}
        tool_choice:
          anyOf:
            - {enum: [auto, none, required, null]}
            - type: object
              required: [function]
              properties:
                function: {type: object, required: [name], properties: {name: {$ref: "#/components/schemas/ToolName"}}}
        parallel_tool_calls: {type: [boolean, "null"], default: true}
        functions: {type: [array, "null"], maxItems: 1024, items: {type: object, required: [name]}, description: The older form of tools.}
        continue_final_message: {type: [boolean, "null"], default: false}
        add_generation_prompt: {type: [boolean, "null"], description: True unless the last message is continued.}
        reasoning_effort: {type: [string, "null"], description: For the template; none turns thinking off.}
        chat_template_kwargs: {type: [object, "null"], description: Variables of the template.}
    ToolName: {type: string, pattern: "^[A-Za-z0-9_.:/-]{1,128}$"}
    Tool:
      type: object
      required: [function]
      properties:
        type: {type: string, const: function}
        function:
          type: object
          required: [name]
          properties:
            name: {$ref: "#/components/schemas/ToolName"}
            description: {type: string}
            parameters: {type: [object, "null"], description: A JSON schema.}
            strict: {type: [boolean, "null"], default: false}
    ToolCall:
      type: object
      required: [function]
      properties:
        id: {type: string}
        type: {type: string, const: function}
        function:
          type: object
          required: [name, arguments]
          properties:
            name: {type: string}
            arguments: {type: string, description: "A JSON object, though a request may replay a broken one."}
    Message:
      type: object
      required: [role]
      properties:
        role: {type: string, enum: [system, developer, user, assistant, tool, function]}
        tool_call_id: {type: [string, "null"]}
        tool_calls: {type: [array, "null"], items: {$ref: "#/components/schemas/ToolCall"}}
        name: {type: [string, "null"]}
        reasoning_content: {type: [string, "null"]}
        content:
          description: Only an assistant's or a tool's may be absent or null. Parts are joined by newlines.
          anyOf:
            - {type: [string, "null"]}
            - type: array
              maxItems: 32768
              items:
                type: object
                required: [type, text]
                properties: {type: {type: string, enum: [text, input_text, output_text]}, text: {type: string}}
    CompletionRequest:
      allOf:
        - $ref: "#/components/schemas/GenerationOptions"
        - type: object
          required: [prompt]
          properties:
            prompt:
              anyOf:
                - $ref: "#/components/schemas/Prompt"
                - {type: array, minItems: 1, maxItems: 256, items: {$ref: "#/components/schemas/Prompt"}}
            logprobs: {type: [integer, "null"], minimum: 0, maximum: 20, description: The number of alternatives.}
            echo: {type: [boolean, "null"], default: false, description: "Puts the prompt first, with its logprobs."}
            add_special_tokens: {type: [boolean, "null"], default: true}
    Prompt:
      anyOf:
        - {type: string, minLength: 1}
        - {type: array, minItems: 1, items: {type: integer, minimum: 0}}

    ResponsesRequest:
      type: object
      description: It also takes the sampling settings of a chat.
      properties:
        input:
          anyOf:
            - {type: string}
            - type: array
              items:
                type: object
                properties:
                  type: {type: string, enum: [message, function_call, function_call_output, reasoning, item_reference]}
                  role: {type: string, enum: [system, developer, user, assistant]}
                  content: {type: [string, array]}
        instructions: {type: [string, "null"]}
        previous_response_id: {type: [string, "null"]}
        store: {type: [boolean, "null"], default: true}
        max_output_tokens: {type: [integer, "null"], format: int64, minimum: 1}
        tools:
          type: [array, "null"]
          items:
            type: object
            required: [type, name]
            properties: {type: {const: function}, name: {$ref: "#/components/schemas/ToolName"}, parameters: {type: [object, "null"]}}
        tool_choice: {anyOf: [{enum: [auto, none, required, null]}, {type: object, required: [type]}]}
        text: {type: [object, "null"], properties: {format: {type: object, required: [type]}}}
        reasoning: {type: [object, "null"], properties: {effort: {type: [string, "null"]}}}
        stream: {type: [boolean, "null"], default: false}
    ResponseObject:
      type: object
      required: [id, object, created_at, status, model, output, usage]
      properties:
        object: {type: string, const: response}
        status: {type: string, enum: [completed, incomplete]}
        output:
          type: array
          items: {type: object, required: [id, type], properties: {type: {enum: [reasoning, message, function_call]}}}
    MessagesRequest:
      type: object
      description: It also takes the sampling settings of a chat.
      required: [messages]
      properties:
        messages:
          type: array
          minItems: 1
          items:
            type: object
            required: [role, content]
            properties: {role: {type: string, enum: [user, assistant, system]}, content: {type: [string, array]}}
        system: {type: [string, array, "null"]}
        max_tokens: {type: [integer, "null"], format: int64, minimum: 1}
        stop_sequences: {type: [array, "null"], maxItems: 32, items: {type: string, minLength: 1, maxLength: 256}}
        tools:
          type: [array, "null"]
          items:
            type: object
            required: [name]
            properties: {name: {$ref: "#/components/schemas/ToolName"}, input_schema: {type: object}}
        tool_choice: {type: [object, "null"], required: [type], properties: {type: {enum: [auto, any, tool, none]}}}
        thinking: {type: [object, "null"], required: [type], properties: {type: {enum: [enabled, adaptive, disabled]}}}
        output_config: {type: [object, "null"], properties: {format: {type: object, required: [type, schema]}}}
        stream: {type: [boolean, "null"], default: false}
    AnthropicMessage:
      type: object
      required: [id, type, role, model, content, stop_reason, stop_sequence, usage]
      properties:
        type: {type: string, const: message}
        content: {type: array, items: {type: object, required: [type], properties: {type: {enum: [thinking, text, tool_use]}}}}
        stop_reason: {type: string, enum: [end_turn, stop_sequence, tool_use, max_tokens]}

    GenerateRequest:
      type: object
      description: It has either text or input_ids.
      properties:
        text:
          anyOf:
            - {type: [string, "null"], minLength: 1}
            - {type: array, minItems: 1, maxItems: 256, items: {type: string, minLength: 1}}
        input_ids:
          anyOf:
            - $ref: "#/components/schemas/TokenIds"
            - {type: [array, "null"], maxItems: 256, items: {$ref: "#/components/schemas/TokenIds"}}
        sampling_params:
          allOf:
            - $ref: "#/components/schemas/Sampling"
            - type: object
              properties:
                max_new_tokens: {type: [integer, "null"], format: int64, minimum: 1, default: 128}
                sampling_seed: {type: [integer, "null"], format: int64}
                json_schema: {type: [string, object, "null"]}
        rid: {type: [string, "null"], description: A name for /abort_request.}
        stream: {type: [boolean, "null"], default: false}
        return_logprob: {type: [boolean, "null"], default: false}
        top_logprobs_num: {type: [integer, "null"], minimum: 0, maximum: 20}
    Generated:
      type: object
      required: [text, output_ids, meta_info]
      properties:
        text: {type: string}
        output_ids: {$ref: "#/components/schemas/TokenIds"}
        meta_info:
          type: object
          required: [id, prompt_tokens, completion_tokens, cached_tokens, finish_reason]
          properties:
            id: {type: string}
            prompt_tokens: {type: integer}
            completion_tokens: {type: integer}
            cached_tokens: {type: integer}
            finish_reason: {type: [object, "null"], properties: {type: {type: string, enum: [stop, length, abort]}}}
            output_token_logprobs: {type: array, items: {type: array}, description: "Each is logprob, id and null."}
            output_top_logprobs: {type: array, items: {type: array}}

    ChatCompletion:
      type: object
      required: [id, object, created, model, choices, usage]
      properties:
        id: {type: string}
        object: {type: string, const: chat.completion}
        created: {type: integer}
        model: {type: string}
        prompt_token_ids: {$ref: "#/components/schemas/TokenIds"}
        usage: {$ref: "#/components/schemas/Usage"}
        choices:
          type: array
          items:
            type: object
            required: [index, message, logprobs, finish_reason]
            properties:
              index: {type: integer}
              finish_reason: {type: string, enum: [stop, length, tool_calls, function_call, abort]}
              token_ids: {$ref: "#/components/schemas/TokenIds"}
              message:
                type: object
                required: [role, content]
                properties:
                  role: {type: string, const: assistant}
                  content: {type: [string, "null"], description: Null beside tool calls if there is no text.}
                  reasoning_content: {type: string}
                  tool_calls: {type: array, items: {$ref: "#/components/schemas/ToolCall"}}
              logprobs:
                type: [object, "null"]
                properties:
                  content:
                    type: array
                    items:
                      allOf:
                        - $ref: "#/components/schemas/TokenLogprob"
                        - type: object
                          properties:
                            top_logprobs: {type: array, items: {$ref: "#/components/schemas/TokenLogprob"}}
    TokenLogprob:
      type: object
      required: [token, logprob, bytes]
      properties:
        token: {type: string}
        logprob: {type: number}
        bytes: {type: array, items: {type: integer}}
    Completion:
      type: object
      required: [id, object, created, model, choices, usage]
      properties:
        id: {type: string}
        object: {type: string, const: text_completion}
        created: {type: integer}
        model: {type: string}
        usage: {$ref: "#/components/schemas/Usage"}
        choices:
          type: array
          items:
            type: object
            required: [index, text, logprobs, finish_reason]
            properties:
              index: {type: integer}
              text: {type: string}
              finish_reason: {type: string, enum: [stop, length, abort]}
              token_ids: {$ref: "#/components/schemas/TokenIds"}
              prompt_token_ids: {$ref: "#/components/schemas/TokenIds"}
              logprobs:
                type: [object, "null"]
                properties:
                  tokens: {type: array, items: {type: string}}
                  token_logprobs: {type: array, items: {type: [number, "null"]}}
                  top_logprobs: {type: array, items: {type: [object, "null"], additionalProperties: {type: number}}}
                  text_offset: {type: array, items: {type: integer}}
    EventStream:
      description: >-
        Data events, each shaped like the whole reply (chat has delta for message, and the object
        chat.completion.chunk): one for each token, one with finish_reason, one with usage and no choices if asked for,
        then [DONE]. A stream that fails ends with an Error instead.
    Usage:
      type: object
      required: [prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details]
      properties:
        prompt_tokens: {type: integer}
        completion_tokens: {type: integer}
        total_tokens: {type: integer}
        prompt_tokens_details: {type: object, properties: {cached_tokens: {type: integer}}}

    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [message, type, param, code]
          properties:
            message: {type: string}
            type: {type: string, enum: [invalid_request_error, rate_limit_error, server_error]}
            param: {type: [string, "null"], description: The path of the field at fault.}
            code: {type: string}
