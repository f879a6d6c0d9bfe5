# shellcheck shell=bash
# Builds for the tests. Maven alone would keep a deleted resource, and would take classes that a plain build compiled for
# linted ones. So each module has a record of what went into its classes and what came out, and loses them if either differs.

all_modules() { sed -n 's|.*<module>\(.*\)</module>.*|\1|p' "$ROOT/pom.xml"; }

# One checksum of the names and contents of all files under these paths.
checksum_of() (
  cd "$ROOT" || exit
  for path; do
    if [[ -e $path ]]; then find "$path" -type f -exec cksum {} +; fi
  done | LC_ALL=C sort | cksum
)

# Prints a module and every module that it uses, some more than once. A module's artifact is named after its folder.
with_dependencies() {
  local other pom
  echo "$1"
  pom=$(<"$ROOT/$1/pom.xml")
  for other in $(all_modules); do
    if [[ $other != "$1" && $pom == *"<artifactId>${other##*/}</artifactId>"* ]]; then with_dependencies "$other"; fi
  done
}

# inputs_of MODULE classes|test-classes
inputs_of() {
  local module paths=(pom.xml .mvn)
  for module in $(with_dependencies "$1" | sort -u); do
    paths+=("$module/pom.xml" "$module/src/main")
    if [[ $2 == test-classes ]] && { [[ $module == "$1" ]] || grep -q '<type>test-jar' "$ROOT/$1/pom.xml"; }; then
      paths+=("$module/src/test")
    fi
  done
  echo "$JAVA_HOME $(checksum_of "${paths[@]}")"
}

record_of() { echo "$ROOT/$1/target/$2.linted"; }

# discard_if_stale MODULE classes|test-classes INPUTS
discard_if_stale() {
  local record target=$ROOT/$1/target
  record=$(record_of "$1" "$2")
  [[ -f $record && $(<"$record") == "$3 $(checksum_of "$1/target/$2")" ]] && return
  mkdir -p "$target"
  if [[ $2 == classes ]]; then
    # Spotless and the native kernels' build keep records of their own.
    find "$target" -mindepth 1 -maxdepth 1 ! -name spotless-index ! -name kernels -exec rm -rf {} +
  else
    rm -rf "$record" "$target/test-classes" "$target"/*-tests.jar
  fi
}

# linted_build MAVEN_ARGUMENTS...: the records are written even if it fails, since whatever it did compile was linted.
linted_build() {
  local module kind inputs entry entries=() status=0
  for module in $(all_modules); do
    for kind in classes test-classes; do
      inputs=$(inputs_of "$module" "$kind")
      discard_if_stale "$module" "$kind" "$inputs"
      entries+=("$module $kind $inputs")
    done
  done
  maven_reusing_services -Plint "$@" || status=$?
  for entry in "${entries[@]}"; do
    read -r module kind inputs <<<"$entry"
    mkdir -p "$ROOT/$module/target"
    echo "$inputs $(checksum_of "$module/target/$kind")" >"$(record_of "$module" "$kind")"
  done
  return "$status"
}

# Quarkus would package the services again although nothing has changed.
maven_reusing_services() {
  if all_fresh "${SERVICE_MODULES[@]}"; then set -- -Dquarkus.build.skip "$@"; fi
  maven "$@"
}

# run_tests "MODULE,..." TESTS MAVEN_FLAGS...: for the checks, none of which runs a test of a service's own module.
run_tests() {
  locked build stamped "${RUNNABLE_MODULES[*]}" maven_reusing_services --projects "$1" --also-make verify \
    -Dquarkus.generate-code.skip -Dsurefire.failIfNoSpecifiedTests=false "-Dtest=$2" "${@:3}"
}

# run_benchmark CLASS DEFAULT_ROUNDS ARGUMENTS...: one of those that put a router in front of a fake engine.
run_benchmark() {
  local target=$ROOT/e2e/target
  locked build quietly maven -q --projects e2e --also-make test-compile dependency:build-classpath \
    -Dquarkus.generate-code.skip -Dmdep.outputFile=target/test.classpath || die "the build failed"
  exec "$JAVA_HOME/bin/java" -XX:+UseSerialGC --sun-misc-unsafe-memory-access=allow -Dhttp.maxConnections=64 \
    "-Dheadgate.root=$ROOT" "-Drounds=${HEADGATE_ROUNDS:-$2}" -cp "$target/test-classes:$(<"$target/test.classpath")" \
    "dev.headgate.e2e.engines.$1" "${@:3}"
}

use_native_router() {
  [[ -n ${HEADGATE_NATIVE_DIR-} ]] || "$ROOT/scripts/native-build" router
  HEADGATE_NATIVE_DIR=$(CDPATH='' cd "${HEADGATE_NATIVE_DIR:-$ROOT/dist/native}" && pwd)
  export HEADGATE_NATIVE_DIR
  [[ -x $HEADGATE_NATIVE_DIR/router-svc ]] || die "$HEADGATE_NATIVE_DIR holds no router-svc"
}
