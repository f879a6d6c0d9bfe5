model-path: deepseek-ai/DeepSeek-V4-Flash
# The router has a cache of its own, so pin a commit of the model: with main, it may differ from the workers'.
# revision: COMMIT
log-format: json
prefill: headgate-prefill:30001
decode: headgate-decode:30002
kv-transport: http2
tp-size: 4
context-length: 524288
# Its clients wait 60 s, so a request whose first token would come later gets a 429 at once. At 3,350 tokens/s that is any
# uncached prompt above 184K tokens; a client that will wait longer for one says so in the header x-ttft-deadline-ms.
ttft-deadline: 55s
