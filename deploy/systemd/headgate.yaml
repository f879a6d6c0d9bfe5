# /etc/headgate/headgate.yaml. Any flag can be a key. The cluster secret belongs in secrets.env beside it.
# Keys and tenants reload only from here. If you list any, give this file to the group headgate, with mode 0640.
model-path: HuggingFaceTB/SmolLM2-135M-Instruct
host: 127.0.0.1
