# shellcheck shell=bash
# Sourced by tests/run and .ci/run.

show() {
  echo "\$ $*" >&2
  "$@"
}

# Installs those of the Debian packages that are missing, with sudo unless we are root.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "note: this is not Debian or Ubuntu, so install the equivalents of: $*" >&2
    return
  fi
  local package missing=() sudo=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ "${#missing[@]}" -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  show "${sudo[@]}" apt-get update -qq
  show "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Makes the conda-forge environment $1 from the other arguments, unless it is there.
install_conda() {
  local prefix=$PWD/$1 conda
  shift
  [ ! -e "$prefix/.complete" ] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "error: micromamba, mamba or conda must be on the PATH, to install $*" >&2
    return 1
  }
  rm -rf "$prefix"
  show "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  touch "$prefix/.complete"
}
