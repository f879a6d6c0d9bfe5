# shellcheck shell=bash
# Becomes the process that a command line asks for. A checkout and the release archive both use it, and each defines
# ROOT, jar_of MODULE, ensure_built MODULE... and ensure_cached ARGUMENTS...

# In the C locale, which containers default to, Java turns what is not ASCII in paths and variables into '?'.
case ${LC_ALL:-${LC_CTYPE:-${LANG:-C}}} in
  C | POSIX) [[ $OSTYPE == darwin* ]] || export LC_ALL=C.UTF-8 ;;
esac

# On Skylake the JVM leaves AVX-512 off unless asked, which halves the kernels' speed. The user's flags come later, and win.
if grep -qsw avx512vl /proc/cpuinfo; then
  export HEADGATE_JAVA_OPTS="-XX:UseAVX=3 ${HEADGATE_JAVA_OPTS-}"
fi

# launch_native ROLE ARGUMENTS...: of the user's JVM flags, a native image takes the properties and the heap's sizes.
launch_native() {
  local flag flags taken=()
  read -ra flags <<<"${HEADGATE_JAVA_OPTS-}"
  for flag in ${flags[@]+"${flags[@]}"}; do
    case $flag in -D* | -Xm*) taken+=("$flag") ;; esac
  done
  exec "$HEADGATE_NATIVE_DIR/$1-svc" ${taken[@]+"${taken[@]}"} "${@:2}"
}

# launch JAVA FOLDER_OF_JVM_FLAGS ARGUMENTS...
launch() {
  local java=$1 jvm=$2 module kind=worker jar cache=()
  shift 2
  if [[ -n ${HEADGATE_NATIVE_DIR-} ]] && ! compgen -G "$HEADGATE_NATIVE_DIR/*-svc" >/dev/null; then
    echo "headgate: HEADGATE_NATIVE_DIR is $HEADGATE_NATIVE_DIR, which holds no native service" >&2
    exit 2
  fi
  case ${1-} in
    router | prefill | decode)
      [[ -z ${HEADGATE_NATIVE_DIR-} || ! -x $HEADGATE_NATIVE_DIR/$1-svc ]] || launch_native "$@"
      module=services/$1-svc
      ensure_built "$module"
      jar=$(jar_of "$module")
      [[ $1 != router ]] || kind=router
      [[ ! -f ${jar%/*}/service.aot ]] || cache=("-XX:AOTCache=${jar%/*}/service.aot")
      set -f # The user's JVM flags are split on white space, but are not file patterns.
      # shellcheck disable=SC2086
      exec "$java" "@$jvm/service.args" "@$jvm/$kind.args" ${cache[@]+"${cache[@]}"} ${HEADGATE_JAVA_OPTS-} -jar "$jar" "${@:2}"
      ;;
    plan)
      # It is a worker's own arithmetic, so it runs from a worker's libraries, and with a worker's heap.
      ensure_built services/decode-svc
      jar=$(jar_of services/decode-svc)
      set -f
      # shellcheck disable=SC2086
      exec "$java" "@$jvm/cli.args" "$(grep -e ^-Xmx "$jvm/worker.args")" ${HEADGATE_JAVA_OPTS-} \
        -cp "${jar%/*}/lib/*:${jar%/*}/lib/boot/*:${jar%/*}/lib/main/*" dev.headgate.worker.boot.PlanCommand "${@:2}"
      ;;
    doctor)
      ensure_built services/decode-svc
      jar=$(jar_of services/decode-svc)
      set -f
      # shellcheck disable=SC2086
      exec "$java" "@$jvm/service.args" "@$jvm/worker.args" ${HEADGATE_JAVA_OPTS-} \
        -cp "${jar%/*}/lib/*:${jar%/*}/lib/boot/*:${jar%/*}/lib/main/*" dev.headgate.worker.doctor.DoctorCommand "${@:2}"
      ;;
    serve)
      ensure_built cli services/{router,prefill,decode}-svc
      ensure_cached "${@:2}"
      ;;
    # Not the services: one may be running, and about to be measured.
    *) ensure_built cli ;;
  esac
  exec "$java" "@$jvm/cli.args" "-Dheadgate.home=$ROOT" -jar "$(jar_of cli)" "$@"
}
