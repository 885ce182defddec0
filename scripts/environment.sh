# Sourced by start and test, which set ROOT. Written for bash 3.2, which macOS ships.

VENV=$ROOT/.venv

fail() { echo "$*" >&2; exit 2; }

is_recent() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

find_python() {
  local python
  for python in ${PYTHON:-python3 python3.13 python3.12 python3.11 python3.14 python}; do
    if is_recent "$python"; then echo "$python"; return; fi
  done
  fail "Patchbay needs Python 3.11 or later. Install it, or set PYTHON to its path."
}

# install NAME REQUIREMENT: does nothing while the checkout's place and its lists of packages stay the same.
install() {
  local stamp=$VENV/installed-$1 inputs python
  if ! is_recent "$VENV/bin/python" || ! [ -e "$VENV/bin/pip" ]; then
    python=$(find_python) || exit
    echo "Making a virtual environment in $VENV" >&2
    "$python" -m venv --clear "$VENV" >&2 ||
      fail "Could not make it. On Debian and Ubuntu, first run: sudo apt install python3-venv"
  fi
  inputs=$({ echo "$ROOT"; cat "$ROOT/pyproject.toml" "$ROOT/constraints.txt"; } | cksum)
  if [ "$(cat "$stamp" 2>/dev/null)" != "$inputs" ]; then
    echo "Installing Patchbay's packages" >&2
    (cd "$ROOT" && "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check \
      --constraint constraints.txt --editable "$2" >&2) || fail "The installation failed; pip says why above."
    echo "$inputs" >"$stamp"
  fi
}
