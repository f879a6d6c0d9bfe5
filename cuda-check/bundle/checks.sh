# shellcheck shell=bash
# Starts the checks, from a checkout or from the bundle.
# Needs CHECKS_JAVA, CHECKS_CLASSPATH, CHECKS_HOME (which holds fixtures/) and CHECKS_WORK (for compiled kernels).

# shellcheck disable=SC2034 # Used by the scripts that source this one.
KERNEL_TESTS=(AttentionTest LayerTest SparseLayerTest IndexerTest SamplingTest MemoryTest LargePoolTest)
# shellcheck disable=SC2034
WORKER_TESTS=(FixturesTest FailuresTest TiersTest StepTest)
CHECKS_WRAPPER=(env)

# check_main [JVM FLAG]... CLASS [ARGUMENT]...
check_main() {
  local flags=()
  while [[ $1 == -* ]]; do
    flags+=("$1")
    shift
  done
  "${CHECKS_WRAPPER[@]}" "$CHECKS_JAVA" --add-modules=jdk.incubator.vector --enable-native-access=ALL-UNNAMED \
    --sun-misc-unsafe-memory-access=allow -XX:+UseSerialGC -Xmx2g -Dorg.jboss.logging.provider=jdk \
    -Djava.util.logging.config.file=/dev/null "-Dheadgate.root=$CHECKS_HOME" "-Dheadgate.work=$CHECKS_WORK" \
    "${flags[@]}" -cp "$CHECKS_CLASSPATH" "dev.headgate.runtime.cuda.$1" "${@:2}"
}
