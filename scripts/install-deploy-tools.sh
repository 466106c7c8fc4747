#!/bin/sh
# Usage: install-deploy-tools.sh PYTHON. Installs the programs that check deploy/, if the tests
# cannot find them. None needs a container engine.
set -eu
python=$1
folder=$PWD/.tools/deploy

missing() {
    "$python" -c '
import sys
from tests.deploy.tools import find

print(*(program for program in sys.argv[1:] if not find(program)))' "$@"
}

from_conda_forge() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    action=create
    [ ! -d "$folder/conda/conda-meta" ] || action=install
    echo "Installing $* from conda-forge into $folder"
    "$conda" "$action" --quiet --yes --prefix "$folder/conda" --override-channels -c conda-forge "$@"
}

# Only unpacked, as installing the package would start a server.
from_apt() (
    command -v apt-get >/dev/null || return 1
    mkdir -p "$folder/apt" && cd "$folder/apt" || return 1
    echo "Unpacking $1 from apt into $folder"
    apt-get download -qq "$1" 2>/dev/null || { apt-get update -qq && apt-get download -qq "$1"; } || return 1
    dpkg-deb --extract "$1"_*.deb . && rm "$1"_*.deb
)

programs=$(missing docker-compose kustomize)
[ -z "$programs" ] || from_conda_forge $programs || true
# conda-forge has no promtool. Debian 12 has it in the package prometheus.
for program in prometheus promtool; do
    [ -z "$(missing $program)" ] || from_apt $program || true
done
[ -z "$(missing systemd-analyze)" ] || sh scripts/apt-install.sh systemd || true

programs=$(missing docker-compose kustomize prometheus promtool systemd-analyze)
[ -z "$programs" ] || cat >&2 <<MESSAGE
This could not be installed, so tests in tests/deploy will fail: $programs
The other tests do not need it. Put it on PATH, or micromamba for docker-compose and kustomize.
MESSAGE
