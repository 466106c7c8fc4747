#!/bin/sh
# Usage: install-browser.sh PYTHON. Installs Chromium if the tests cannot find it.
set -eu
python=$1

found() {
    "$python" -c '
from tests.approval_links.chromium import find_chromium

raise SystemExit(not find_chromium())'
}

found || sh scripts/apt-install.sh chromium || true
found || cat >&2 <<MESSAGE
Chromium could not be installed, so the browser tests will fail. The others do not need it.
  Debian   sudo apt-get install chromium
  Ubuntu   sudo snap install chromium
  macOS    brew install --cask google-chrome
MESSAGE
