# What needs a Docker engine or GraalVM. Everything else is in .ci/run.
name: images

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: docker/up --scale decode=2
      - name: Chat, and look for the hand-over in Prometheus through Grafana
        run: |
          # shellcheck source=/dev/null
          source docker/.env
          jq -n '{messages: [{role: "user", content: (("Hello. " * 60) + "What is the capital of France?")}], temperature: 0}' |
            curl --fail-with-body --oauth2-bearer "$HEADGATE_API_KEY" --json @- http://127.0.0.1:30000/v1/chat/completions | grep Paris
          sleep 20
          curl --fail --oauth2-bearer "$HEADGATE_ADMIN_KEY" http://127.0.0.1:30000/status |
            jq --exit-status '(.workers | length == 3) and any(.workers[]; .kv_transport == "shm")'
          curl --fail --user "admin:$GRAFANA_PASSWORD" --data-urlencode 'query=sum(headgate_kv_read_bytes_total) > 0' \
            http://127.0.0.1:3000/api/datasources/proxy/uid/headgate-prometheus/api/v1/query | jq --exit-status '.data.result[0]'
      - if: always()
        run: docker compose --file docker/compose.yaml logs

  cuda-image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: docker build --file docker/Dockerfile --build-arg DEVICE=cuda --tag headgate:cuda .
      - run: docker run --rm headgate:cuda --version

  native:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        service: [router, prefill, decode]
    env:
      SERVICE: ${{ matrix.service }}
    steps:
      - uses: actions/checkout@v5
      - uses: graalvm/setup-graalvm@v1
        with: {java-version: "25", distribution: graalvm-community}
      - run: scripts/native-build "$SERVICE"
      - name: Test the binary beside the other two services
        run: |
          HEADGATE_NATIVE_DIR=$PWD/dist/native scripts/test -pl e2e -am \
            -Dtest=PublicApiTest,ClientsTest,ReferenceAnswersTest,FailoverTest${{ matrix.service == 'router' && ',NativeRouterTest' || '' }}
      - run: docker build --file docker/Dockerfile.native --build-arg "SERVICE=$SERVICE" --tag native .
      - run: docker run --rm native --version
