# shellcheck shell=bash
# Rebuilds a runnable module when its sources differ from those in its stamp, a list of checksums.
# Contents are compared, not times, so a deleted file counts and switching branches back and forth does not.

SERVICE_MODULES=(services/router-svc services/prefill-svc services/decode-svc)
# shellcheck disable=SC2034 # Used by the scripts that source this one.
RUNNABLE_MODULES=(cli "${SERVICE_MODULES[@]}")

jar_of() {
  if [[ $1 == cli ]]; then
    echo "$ROOT/cli/target/headgate-cli.jar"
  else
    echo "$ROOT/$1/target/quarkus-app/quarkus-run.jar"
  fi
}

stamp_of() { echo "$ROOT/$1/target/sources.stamp"; }

source_checksums() (
  cd "$ROOT" || exit
  if [[ $1 == cli ]]; then set -- cli libs/launch; else set -- "$1" libs/*; fi
  for module; do
    for input in "$module/pom.xml" "$module/src/main"; do
      if [[ -e $input ]]; then find "$input" -type f ! -name '.*' ! -name '*~' -exec cksum {} +; fi
    done
  done | LC_ALL=C sort
  cksum pom.xml
  # Installing a C compiler adds the native kernels.
  { command -v "${CC:-cc}" || true; } | cksum
)

is_fresh() {
  local jar stamp
  jar=$(jar_of "$1") stamp=$(stamp_of "$1")
  # A jar that is newer than its stamp was built by someone else, from who knows what.
  [[ -f $jar && -f $stamp && ! $jar -nt $stamp && $(<"$stamp") == "$(source_checksums "$1")" ]]
}

all_fresh() {
  local module
  for module; do is_fresh "$module" || return 1; done
}

lost_a_source() {
  local path
  [[ -f $(stamp_of "$1") ]] || return 1
  while read -r _ _ path; do
    [[ -e $ROOT/$path ]] || return 0
  done <"$(stamp_of "$1")"
  return 1
}

ensure_built() {
  local module
  if [[ ${HEADGATE_SKIP_BUILD:-0} == 0 ]]; then
    all_fresh "$@" || locked build rebuild "$@"
  fi
  for module; do
    [[ -f $(jar_of "$module") ]] || die "$module has not been built; run this without HEADGATE_SKIP_BUILD"
  done
}

rebuild() {
  local module stale=() goals=(package)
  for module; do
    is_fresh "$module" && continue
    stale+=("$module")
    # Maven would leave a deleted resource in the jar.
    if lost_a_source "$module"; then goals=(clean package); fi
  done
  ((${#stale[@]})) || return 0
  say "building ${stale[*]##*/} (the first build takes a few minutes)"
  stamped "${stale[*]}" quietly maven -q -DskipTests --projects "$(comma_separated "${stale[@]}")" --also-make \
    "${goals[@]}" || die "the build failed"
}

# stamped "MODULE..." COMMAND...: runs a build, then stamps the modules with their sources as they were before it,
# so that an edit made meanwhile is not taken for built.
stamped() {
  local module modules checksums=() index
  read -ra modules <<<"$1"
  for module in "${modules[@]}"; do checksums+=("$(source_checksums "$module")"); done
  "${@:2}" || return
  for index in "${!modules[@]}"; do
    printf '%s\n' "${checksums[index]}" >"$(stamp_of "${modules[index]}")"
  done
}

# build_apart FOLDER "MODULE..." MAVEN_FLAGS...: packages a copy of the sources, for a build that must leave the checkout's alone.
build_apart() {
  tar -C "$ROOT" --exclude=target -cf - pom.xml mvnw .mvn libs services sim cuda-check cli e2e | tar -C "$1" -xf -
  ROOT=$1 quietly maven -q -DskipTests --projects "${2// /,}" --also-make "${@:3}" package || die "the build failed"
}

maven() (cd "$ROOT" && exec ./mvnw --batch-mode --no-transfer-progress "$@")

comma_separated() {
  local IFS=,
  echo "$*"
}
