model-path: deepseek-ai/DeepSeek-V4-Flash
log-format: json
prefill: headgate-prefill:30001
decode: headgate-decode:30002
kv-transport: http2
tp-size: 4
context-length: 524288
# Its clients wait 60 s. What cannot start by then gets a 429 at once.
ttft-deadline: 55s
