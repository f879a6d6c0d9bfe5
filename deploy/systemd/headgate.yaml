# /etc/headgate/headgate.yaml. Any flag can be a key. Keys and the cluster secret belong in secrets.env beside it.
model-path: HuggingFaceTB/SmolLM2-135M-Instruct
host: 127.0.0.1
