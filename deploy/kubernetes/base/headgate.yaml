model-path: HuggingFaceTB/SmolLM2-135M-Instruct
log-format: json
prefill: headgate-prefill:30001
decode: headgate-decode:30002
# Pods share no memory.
kv-transport: http2
