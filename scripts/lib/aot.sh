# shellcheck shell=bash
# Makes the JDK's ahead-of-time caches: the classes that each service loads while it serves a tiny model, ready to map.

AOT_STEP_SECONDS=180

# train_caches LAUNCHER: writes service.aot beside each service's jar, as jar_of finds it. Changes nothing else.
train_caches() (
  launcher=$1 trainees=() first_port=$((20000 + RANDOM % 10000))
  # No method profiles and no machine code: both would be those of this processor.
  portable='-XX:+UnlockDiagnosticVMOptions -XX:-AOTRecordTraining -XX:-AOTAdapterCaching -XX:-AOTStubCaching'
  folder=$(mktemp -d) && cd "$folder" || exit
  trap 'kill -KILL ${trainees[@]+"${trainees[@]}"} 2>/dev/null || :; rm -rf "$folder"' EXIT
  trap 'exit 130' INT TERM

  start() {
    env -i PATH="$PATH" HOME="$folder" XDG_CACHE_HOME="$folder" DJL_CACHE_DIR="$folder/djl" JAVA_HOME="$JAVA_HOME" \
      HEADGATE_SKIP_BUILD=1 HEADGATE_JAVA_OPTS="-XX:AOTCacheOutput=$1.aot $portable" \
      "$launcher" "$@" --model-path "$ROOT/fixtures/llama" >"$1.log" 2>&1 </dev/null &
    trainees+=($!)
  }
  ask() { curl --silent --fail --noproxy '*' --max-time 60 --output /dev/null "http://127.0.0.1:$first_port$1" "${@:2}"; }
  give_up() {
    tail -n 3 ./*.log >&2
    exit 1
  }
  running() {
    local pid count=0
    for pid in "${trainees[@]}"; do ! kill -0 "$pid" 2>/dev/null || count=$((count + 1)); done
    echo "$count"
  }

  for module in "${SERVICE_MODULES[@]}"; do rm -f "$(cache_of "$module")" || exit; done
  worker=(--device cpu --max-total-tokens 4096 --shm-dir "$folder")
  start prefill --port $((first_port + 1)) "${worker[@]}"
  start decode --port $((first_port + 2)) "${worker[@]}" --local-prefill-tokens 0
  start router --port "$first_port" --prefill "http://127.0.0.1:$((first_port + 1))" --decode "http://127.0.0.1:$((first_port + 2))"
  deadline=$((SECONDS + AOT_STEP_SECONDS))
  # The log, and not the port, which another server may hold.
  until [[ $(grep -cs 'is ready' router.log) == 2 ]] && ask /health; do
    (($(running) == 3 && SECONDS < deadline)) || give_up
    sleep 0.5
  done
  for stream in false true; do
    ask /v1/chat/completions --data '{"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 8, "stream": '$stream'}' || give_up
  done
  for path in /metrics /status; do ask $path || give_up; done

  # Each writes its cache as it exits.
  kill "${trainees[@]}"
  deadline=$((SECONDS + AOT_STEP_SECONDS))
  until (($(running) == 0)); do
    ((SECONDS < deadline)) || give_up
    sleep 0.5
  done
  trainees=()
  for role in router prefill decode; do
    cache=$(cache_of "services/$role-svc")
    # In two moves, so that no start maps half a file.
    { mv "$role.aot" "$cache.new" && mv "$cache.new" "$cache"; } || give_up
  done
)

cache_of() { echo "$(dirname "$(jar_of "$1")")/service.aot"; }

# A build empties the folder of the jar, and so removes its cache and this stamp.
cache_stamp_of() { echo "$(cache_of "$1").stamp"; }

cache_inputs() { cksum "$JAVA_HOME/release" "$ROOT"/cli/jvm/{service,router,worker}.args; }

caches_are_fresh() {
  local module stamp
  for module in "${SERVICE_MODULES[@]}"; do
    stamp=$(cache_stamp_of "$module")
    [[ -f $stamp && $(<"$stamp") == "$(cache_inputs)" ]] || return 1
  done
}

# ensure_cached ARGUMENTS_OF_SERVE...: gives a checkout its caches, once for each build.
ensure_cached() {
  [[ ${HEADGATE_SKIP_BUILD:-0} == 0 && ${HEADGATE_SKIP_AOT:-0} == 0 && ! " $* " =~ \ (-h|--help|--version)\  ]] || return 0
  if has curl && ! caches_are_fresh; then locked build retrain; fi
}

retrain() {
  local module
  caches_are_fresh && return
  say "making the ahead-of-time caches, which shorten every start of this build (HEADGATE_SKIP_AOT=1 skips this)"
  train_caches "$ROOT/headgate" || {
    (($? != 130)) || exit 130
    say "the caches could not be made, so this build starts without them"
  }
  # Also after a failure, which would otherwise delay every start.
  for module in "${SERVICE_MODULES[@]}"; do cache_inputs >"$(cache_stamp_of "$module")" || :; done
}
