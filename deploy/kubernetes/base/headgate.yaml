model-path: HuggingFaceTB/SmolLM2-135M-Instruct
# Each pod downloads for itself, so pin a commit of the model: with main, pods may differ and then cannot pair.
# revision: COMMIT
log-format: json
prefill: headgate-prefill:30001
decode: headgate-decode:30002
# Pods share no memory.
kv-transport: http2
