# shellcheck shell=bash
# Sourced by every script. Stays within bash 3.2, which is what macOS has.

ROOT=$(CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=$ROOT/.tools
LOCK_WAIT_SECONDS=1800
START_SECONDS=900

say() { printf 'headgate: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

has() { command -v "$1" >/dev/null; }

has_libucp() { [[ $(PATH=$PATH:/sbin ldconfig -p) == *libucp.so.0* ]]; }

require_libucp() { has_libucp || die "libucp is missing (Debian: sudo apt install libucx0)"; }

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  printf '%s\n' "$output" >&2
  return 1
}

# await_line PATTERN LOG PID: until the process has written such a line.
await_line() {
  local deadline=$((SECONDS + START_SECONDS))
  until grep -qs "$1" "$2"; do
    kill -0 "$3" 2>/dev/null || die "$(tail -n 3 "$2")"
    ((SECONDS < deadline)) || die "no '$1' in $2 after $START_SECONDS s"
    sleep 0.5
  done
}

# locked NAME COMMAND...: runs the command in a subshell, one at a time for each name.
# The kernel holds the lock, so a process that is killed leaves none behind.
locked() (
  mkdir -p "$TOOLS"
  exec 9>"$TOOLS/$1.lock"
  if ! lock_descriptor_9 0; then
    say "waiting for another $1 to finish"
    lock_descriptor_9 "$LOCK_WAIT_SECONDS" || die "gave up waiting for the other $1"
  fi
  "${@:2}" 9>&-
)

lock_descriptor_9() {
  if has flock; then
    flock -w "$1" 9
  else
    perl -MFcntl=:flock -e \
      'alarm $ARGV[0]; open(F, ">&=9") && flock(F, LOCK_EX | ($ARGV[0] ? 0 : LOCK_NB)) or exit 1' "$1"
  fi
}

# shellcheck source=scripts/lib/jdk.sh
source "$ROOT/scripts/lib/jdk.sh"
# shellcheck source=scripts/lib/build.sh
source "$ROOT/scripts/lib/build.sh"
# shellcheck source=scripts/lib/aot.sh
source "$ROOT/scripts/lib/aot.sh"
# shellcheck source=scripts/lib/linters.sh
source "$ROOT/scripts/lib/linters.sh"
