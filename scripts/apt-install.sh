#!/bin/sh
# Usage: apt-install.sh PACKAGE... Fails where there is no apt, or no root without a password.
set -eu

command -v apt-get >/dev/null
as_root=
if [ "$(id -u)" != 0 ]; then
    sudo -n true 2>/dev/null
    as_root="sudo -n"
fi
echo "Installing $* with apt"
$as_root apt-get update -qq || true # one broken source need not stop the install
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
