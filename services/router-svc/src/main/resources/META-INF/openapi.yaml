openapi: 3.1.0
info:
  title: Headgate
  version: 0.1.0
  description: >-
    OpenAI's chat and completions API. A null field counts as absent and unknown fields are ignored. A known field that
    the server cannot honour, such as regex or suffix, gets a 400 unless its value is neutral.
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
          application/json:
            schema: {$ref: "#/components/schemas/ChatRequest"}
      responses:
        "200":
          description: The reply, whole or streamed.
          headers:
            x-request-id: {$ref: "#/components/headers/RequestId"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ChatCompletion"}
            text/event-stream:
              schema: {$ref: "#/components/schemas/EventStream"}
        default: {$ref: "#/components/responses/Error"}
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
          application/json:
            schema: {$ref: "#/components/schemas/CompletionRequest"}
      responses:
        "200":
          description: The continuation, whole or streamed.
          headers:
            x-request-id: {$ref: "#/components/headers/RequestId"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Completion"}
            text/event-stream:
              schema: {$ref: "#/components/schemas/EventStream"}
        default: {$ref: "#/components/responses/Error"}
  /generate:
    post:
      operationId: generate
      summary: SGLang's own route
      parameters:
        - $ref: "#/components/parameters/Deadline"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/GenerateRequest"}
      responses:
        "200":
          description: One result, or a list for several prompts or outputs. A stream's events hold all the text so far.
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Generated"
                  - {type: array, items: {$ref: "#/components/schemas/Generated"}}
            text/event-stream:
              schema: {$ref: "#/components/schemas/EventStream"}
        default: {$ref: "#/components/responses/Error"}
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
            application/json:
              schema: {type: object}
        default: {$ref: "#/components/responses/Error"}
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
        default: {$ref: "#/components/responses/Error"}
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
        default: {$ref: "#/components/responses/Error"}
  /model_info:
    get:
      operationId: modelInfo
      summary: The model, as SGLang describes it; also /get_model_info
      responses:
        "200":
          description: The model.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ModelInfo"}
        default: {$ref: "#/components/responses/Error"}
  /server_info:
    get:
      operationId: serverInfo
      summary: The server, as SGLang describes it; also /get_server_info
      responses:
        "200":
          description: The model, the version and the limits.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/ModelInfo"
                  - type: object
                    required: [version]
                    properties:
                      version: {type: string}
                      context_length: {type: [integer, "null"]}
                      tp_size: {type: integer}
                      max_total_num_tokens: {type: integer}
                      max_running_requests: {type: integer}
                      max_queued_requests: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /health_generate:
    get:
      operationId: healthGenerate
      summary: Whether the cluster can produce a token
      security: []
      responses:
        "200": {description: "It did, or is only too busy."}
        "503": {description: None came within 20 s.}
  /v1/models:
    get:
      operationId: listModels
      summary: List the served model
      responses:
        "200":
          description: A list of one.
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties:
                  object: {type: string, const: list}
                  data: {type: array, items: {$ref: "#/components/schemas/Model"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/models/{id}:
    get:
      operationId: retrieveModel
      summary: Describe the served model
      parameters:
        - {name: id, in: path, required: true, description: A slash may be escaped or not., schema: {type: string}}
      responses:
        "200":
          description: The model.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Model"}
        default: {$ref: "#/components/responses/Error"}
  /health:
    get:
      operationId: health
      summary: Whether the router can serve
      security: []
      responses:
        "200": {description: It can.}
        "503": {description: "It is starting or draining, or no decode worker is ready."}
  /status:
    get:
      operationId: status
      summary: The backlog and the workers
      security: [{}, {adminKey: []}]
      responses:
        "200":
          description: The state of the cluster.
          content:
            application/json:
              schema:
                type: object
                required: [backlog_seconds, queued_requests, running_requests, workers]
                properties:
                  backlog_seconds: {type: number, description: How long a prompt that joined the queue now would wait.}
                  backlog_requests: {type: integer, description: Requests without a first token.}
                  backlog_tokens: {type: integer, description: Their prompt tokens that are still to be computed.}
                  deadline_seconds: {type: number, description: The median of recent requests.}
                  stages: {type: object, description: "By stage, its requests and oldest_seconds."}
                  queued_requests: {type: integer}
                  running_requests: {type: integer, description: Placed on workers by this router.}
                  workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
        default: {$ref: "#/components/responses/Error"}
  /workers:
    get:
      operationId: listWorkers
      summary: List the workers
      security: [{}, {adminKey: []}]
      responses:
        "200":
          description: The workers.
          content:
            application/json:
              schema:
                type: object
                required: [workers]
                properties:
                  workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: addWorker
      summary: Add a worker, or put a drained one back in service
      security: [{}, {adminKey: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [url, role]
              properties:
                url: {$ref: "#/components/schemas/WorkerUrl"}
                role: {type: string, enum: [prefill, decode]}
      responses:
        "200": {$ref: "#/components/responses/Worker"}
        "201": {$ref: "#/components/responses/Worker"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeWorker
      summary: Remove a worker and move its requests
      security: [{}, {adminKey: []}]
      parameters:
        - {name: url, in: query, required: true, schema: {$ref: "#/components/schemas/WorkerUrl"}}
      responses:
        "200": {$ref: "#/components/responses/Worker"}
        default: {$ref: "#/components/responses/Error"}
  /workers/drain:
    post:
      operationId: drainWorker
      summary: Give a worker no new work
      security: [{}, {adminKey: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [url]
              properties:
                url: {$ref: "#/components/schemas/WorkerUrl"}
      responses:
        "200": {$ref: "#/components/responses/Worker"}
        default: {$ref: "#/components/responses/Error"}

  /explain:
    get:
      operationId: explainCluster
      summary: Why the cluster is or was slow
      security: [{}, {adminKey: []}]
      parameters:
        - $ref: "#/components/parameters/Since"
      responses:
        "200":
          description: The root of the latest trouble in the span, or healthy.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Explanation"}
        default: {$ref: "#/components/responses/Error"}

  /explain/{id}:
    get:
      operationId: explainRequest
      summary: Why one request was slow or refused
      security: [{}, {adminKey: []}]
      parameters:
        - {name: id, in: path, required: true, description: "A reply's id or x-request-id.", schema: {type: string}}
      responses:
        "200":
          description: Its cause and its timeline.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Explanation"}
        default: {$ref: "#/components/responses/Error"}

  /history:
    get:
      operationId: history
      summary: The backlog over time, and the latest requests
      security: [{}, {adminKey: []}]
      parameters:
        - $ref: "#/components/parameters/Since"
      responses:
        "200":
          description: Up to 300 points and 25 requests.
          content:
            application/json:
              schema:
                type: object
                required: [points, requests]
                properties:
                  points: {type: array, items: {type: object}}
                  requests: {type: array, items: {type: object}}
        default: {$ref: "#/components/responses/Error"}

  /prometheus/targets:
    get:
      operationId: scrapeTargets
      summary: The workers, for Prometheus's HTTP service discovery
      security: [{}, {adminKey: []}]
      responses:
        "200":
          description: A group for each worker.
          content:
            application/json:
              schema: {type: array, items: {type: object, required: [targets, labels]}}
        default: {$ref: "#/components/responses/Error"}

  /flush_cache:
    post:
      operationId: flushCache
      summary: Forget the prefixes that the workers have cached
      security: [{}, {adminKey: []}]
      parameters:
        - name: tier
          in: query
          description: The deepest tier to empty.
          schema: {type: string, enum: [device, host, disk], default: disk}
      responses:
        "200":
          description: Every worker has done so.
          content:
            application/json:
              schema:
                type: object
                required: [flushed_workers, tier]
                properties:
                  flushed_workers: {type: integer}
                  tier: {type: string}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: "Any of the server's keys. Needed once it has one."}
    adminKey: {type: http, scheme: bearer, description: "The admin key, or the API key if that is the only key."}

  parameters:
    Since:
      name: since
      in: query
      description: How far to look back, as in 30s, 10m or 1h.
      schema: {type: string, default: 10m}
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
    Worker:
      description: The worker. The status is 201 if it is new.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Worker"}
    Error:
      description: A refusal (400, 401, 403, 404, 405, 408, 409, 413, 415, 429) or a failure (500, 503).
      headers:
        x-request-id: {$ref: "#/components/headers/RequestId"}
        Retry-After: {description: Seconds until a new try is likely to succeed., schema: {type: integer}}
        retry-after-ms: {description: The same in milliseconds., schema: {type: integer}}
        x-should-retry: {description: On a 429 or 5xx that a new try would get too., schema: {type: string, const: "false"}}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error"}

  schemas:
    Cause:
      type: string
      enum: [healthy, prefill_backlog, decode_kv_exhausted, transfer_stalled, worker_down, tenant_limited, client_timeouts]
    Explanation:
      type: object
      required: [cause, ongoing, summary, evidence, advice, episodes, timeline]
      properties:
        cause: {$ref: "#/components/schemas/Cause"}
        ongoing: {type: boolean}
        summary: {type: string}
        evidence: {type: array, items: {type: string}}
        advice: {type: array, items: {type: string}, description: "What will help, then what will not."}
        episodes:
          type: array
          items:
            type: object
            properties:
              cause: {$ref: "#/components/schemas/Cause"}
              from: {type: string, format: date-time}
              to: {type: string, format: date-time}
              ongoing: {type: boolean}
              symptom_of: {type: [string, "null"]}
        timeline:
          type: array
          items:
            type: object
            properties:
              stage: {type: string}
              start_ms: {type: number}
              duration_ms: {type: number}
              attempt: {type: integer}
              worker: {type: [string, "null"]}
              fault: {type: [string, "null"]}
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
            cache_salt:
              type: [string, "null"]
              minLength: 1
              maxLength: 1024
              description: Cached prefixes are shared only among requests with the same salt.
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
            strict: {type: [boolean, "null"], default: true, description: Whether a keyword that cannot be enforced is refused.}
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
            arguments: {type: string, description: A JSON object.}
    Message:
      type: object
      required: [role]
      properties:
        role: {type: string, enum: [system, developer, user, assistant, tool]}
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
                properties: {type: {type: string, const: text}, text: {type: string}}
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
    ModelInfo:
      type: object
      required: [model_path, tokenizer_path, is_generation]
      properties:
        model_path: {type: string}
        tokenizer_path: {type: string}
        served_model_name: {type: [string, "null"]}
        is_generation: {type: boolean}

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
              finish_reason: {type: string, enum: [stop, length, tool_calls, abort]}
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

    Model:
      type: object
      required: [id, object, created, owned_by, max_model_len]
      properties:
        id: {type: string}
        object: {type: string, const: model}
        created: {type: integer}
        owned_by: {type: string}
        max_model_len: {type: integer, description: The most tokens of prompt and output together.}
    WorkerUrl: {type: string, description: "http://HOST:PORT or HOST:PORT."}
    Worker:
      type: object
      required: [role, url, state]
      properties:
        role: {type: string, enum: [prefill, decode]}
        url: {type: string}
        state: {type: string, enum: [starting, ready, draining, down]}
        startup:
          type: [object, "null"]
          description: How far a worker that is starting has come.
          required: [phase, percent]
          properties:
            phase: {type: string, enum: [download, load, warm_up]}
            percent: {type: integer, minimum: 0, maximum: 100, description: Of this phase.}
        kernels: {type: [string, "null"], description: The set of matrix-product kernels in use. Null until it is ready.}
        breaker: {type: string, enum: [closed, open], description: Open while it is avoided after failures.}
        problem: {type: [string, "null"], description: "In lists. Why it is down, or shares pages with no worker."}
        pid: {type: [integer, "null"]}
        version: {type: [string, "null"]}
        tp_size: {type: [integer, "null"]}
        running_requests: {type: integer}
        waiting_requests: {type: integer, description: "On the worker, waiting for pages."}
        kv_page_tokens: {type: integer, description: Tokens in one page.}
        kv_pages_total: {type: integer}
        kv_pages_in_use: {type: integer, description: "Held by a request or a hand-over, not merely cached."}
        cache:
          type: object
          description: By tier (device, host, disk and peer), for those that the worker has.
          additionalProperties:
            type: object
            properties:
              used_bytes: {type: integer}
              capacity_bytes: {type: integer}
              loaded_tokens: {type: integer, description: Read from this tier since the worker started.}
              dropped_blocks: {type: integer, description: "Meant for this tier, and not written."}
        kv_transport: {type: [string, "null"], description: Decode only. The last one used.}
        kv_bytes_read: {type: integer, description: Decode only. Since the worker started.}
        locally_prefilled_tokens: {type: integer, description: Decode only. Since the worker started.}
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
