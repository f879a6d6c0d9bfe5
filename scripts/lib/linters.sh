# shellcheck shell=bash
# Pinned Python packages in virtual environments, and the linters for everything that is not Java.

LINTERS=$TOOLS/linters

use_linters() { use_venv linters; }

# use_venv NAME: installs the packages of scripts/NAME.txt into a virtual environment, $TOOLS/NAME.
use_venv() {
  cmp -s "$ROOT/scripts/$1.txt" "$TOOLS/$1/installed.txt" || locked "install of the $1" install_venv "$1"
}

install_venv() {
  local pins=$ROOT/scripts/$1.txt venv=$TOOLS/$1
  cmp -s "$pins" "$venv/installed.txt" && return
  say "installing the $1 into $venv"
  quietly python3 -m venv --clear "$venv" ||
    die "the $1 need Python 3 with venv (Debian, Ubuntu: sudo apt install python3-venv)"
  quietly "$venv/bin/python" -m pip install --requirement "$pins" || die "could not install the $1"
  cp "$pins" "$venv/installed.txt"
}

# Runs a linter from the root, as a module where it has a launcher script: those break when the checkout moves.
linter() (
  cd "$ROOT" || exit
  if [[ $1 == mypy ]]; then exec "$LINTERS/bin/python" -m "$@"; else exec "$LINTERS/bin/$1" "${@:2}"; fi
)

# Prints our shell scripts, one a line. The Maven wrapper is generated, so it is not ours to fix.
shell_scripts() (
  cd "$ROOT" || exit
  find . \( -name .git -o -name .tools -o -name target -o -name .venv -o -name mvnw \) -prune \
    -o -type f \( -name '*.sh' -o ! -name '*.*' \) -print |
    while IFS= read -r file; do
      if [[ $file == *.sh ]] || head -n 1 "$file" | grep -qE '^#!.*[/ ](ba)?sh$'; then echo "$file"; fi
    done
)
