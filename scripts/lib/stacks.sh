# shellcheck shell=bash
# For benchmarks: builds, starts services, and stops them when the script ends.

COMPARISON_ROUNDS=${HEADGATE_ROUNDS:-41}
port=${HEADGATE_PORT:-30090}

has curl || die "this benchmark needs curl"
use_jdk
ensure_built "${RUNNABLE_MODULES[@]}"
export HEADGATE_SKIP_BUILD=1

work=$(mktemp -d)
started=()
stop_all() {
  local pid
  for pid in ${started[@]+"${started[@]}"}; do kill "$pid" 2>/dev/null || true; done
  wait
  started=()
}
trap 'stop_all; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

# start COMMAND PORT READY_LINE FLAGS...
start() {
  "${CHECKOUT:-$ROOT}/headgate" "$1" --port "$2" "${@:4}" >"$work/$2.log" 2>&1 &
  started+=($!)
  await_line "$3" "$work/$2.log" $!
}

start_stack() { start serve "$1" 'Headgate is ready' --max-total-tokens 8192 --local-prefill-tokens 0 "${@:2}"; }

# Measures the stacks at the first two ports in turns. Many short rounds, since a host's speed drifts.
compare_stacks() {
  "$ROOT/headgate" bench --url "http://127.0.0.1:$port" --compare "http://127.0.0.1:$((port + 1))" \
    --require-handover --rounds "$COMPARISON_ROUNDS" --prompt-tokens 512 --output-tokens 24
}
