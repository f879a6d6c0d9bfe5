# shellcheck shell=bash
# Finds a recent enough JDK, whatever `java` happens to be, or fetches one.

JDK_VERSION=25

# Exports JAVA_HOME.
use_jdk() {
  find_jdk && return
  locked "JDK download" fetch_jdk
  find_jdk || die "the JDK in $TOOLS/jdk does not work; delete it, and set JAVA_HOME to a JDK $JDK_VERSION"
}

find_jdk() {
  local home
  for home in \
    "${JAVA_HOME-}" \
    "$(jdk_on_path)" \
    /usr/lib/jvm/* \
    "${SDKMAN_DIR:-${HOME-}/.sdkman}"/candidates/java/* \
    "$(/usr/libexec/java_home -v "$JDK_VERSION+" 2>/dev/null)" \
    {/opt/homebrew,/usr/local}/opt/openjdk*/libexec/openjdk.jdk/Contents/Home \
    "$TOOLS/jdk/lib/jvm"; do
    if is_recent_jdk "$home"; then
      export JAVA_HOME=$home
      return
    fi
  done
  # A version manager's shim is no symbolic link, so only the JVM behind it knows its home.
  home=$(java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java\.home = //p') || true
  is_recent_jdk "$home" && export JAVA_HOME=$home
}

jdk_on_path() {
  local java
  java=$(command -v java) && java=$(readlink -f "$java" 2>/dev/null) && printf '%s' "${java%/bin/java}"
}

# Reads the release file, which is much quicker than starting each JVM.
is_recent_jdk() {
  local version
  [[ -n $1 && -x $1/bin/javac && -r $1/release ]] || return 1
  version=$(sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$1/release")
  ((${version:-0} >= JDK_VERSION))
}

# from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
  local installer
  for installer in micromamba mamba conda; do
    has "$installer" || continue
    say "fetching ${*:2} from conda-forge into $1"
    rm -rf "$1"
    quietly "$installer" create --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" && return
    rm -rf "$1"
  done
  return 1
}

fetch_jdk() {
  find_jdk && return # Another process fetched it while this one waited.
  from_conda_forge "$TOOLS/jdk" "openjdk=$JDK_VERSION" && return
  die "found no JDK $JDK_VERSION or newer. Install one in any of these ways, then run this again:
  Debian 13, Ubuntu   sudo apt install openjdk-$JDK_VERSION-jdk-headless
  Fedora              sudo dnf install java-$JDK_VERSION-openjdk-devel
  macOS               brew install --cask temurin@$JDK_VERSION
  anywhere            unpack one from https://adoptium.net and set JAVA_HOME to its folder"
}
