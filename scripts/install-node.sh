#!/bin/sh
# Usage: install-node.sh FOLDER. Installs Node and npm unless a Node that Vite runs on is on PATH.
# Where apt has none that is new enough, conda-forge's goes into FOLDER, whose bin is on PATH.
set -eu
folder=$1

found() {
    hash -r
    command -v npm >/dev/null && node -e '
const [major, minor] = process.versions.node.split(".").map(Number);
process.exit(major > 22 || minor >= { 20: 19, 22: 12 }[major] ? 0 : 1)' 2>/dev/null
}

from_conda_forge() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    echo "Installing Node into $folder"
    "$conda" create --quiet --yes --prefix "$folder" --override-channels -c conda-forge 'nodejs>=22.12'
}

found || sh scripts/apt-install.sh nodejs npm || true
found || from_conda_forge || true
found || {
    cat >&2 <<MESSAGE
Checking or building the console needs npm and Node 20.19, or 22.12 or later. Running it does not.
  Debian 13  sudo apt-get install nodejs npm
  Ubuntu     sudo snap install node --classic
  macOS      brew install node
MESSAGE
    exit 1
}
