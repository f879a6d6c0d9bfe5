# Puts prefill on GPU 0 and decode on GPU 1: docker/up --gpu
x-gpu-worker: &gpu-worker
  image: headgate:cuda
  # For cuda-ipc, both must share these namespaces and see both cards.
  ipc: host
  pid: host
  ulimits: {memlock: -1}
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: all, capabilities: [gpu]}

services:
  prefill:
    <<: *gpu-worker
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: {DEVICE: cuda}
    environment:
      HEADGATE_DEVICE: cuda
      HEADGATE_BASE_GPU_ID: ${PREFILL_GPU:-0}

  decode:
    <<: *gpu-worker
    environment:
      HEADGATE_DEVICE: cuda
      HEADGATE_BASE_GPU_ID: ${DECODE_GPU:-1}
