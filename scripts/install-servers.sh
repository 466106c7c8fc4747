#!/bin/sh
# Usage: install-servers.sh PYTHON. Installs the servers, libfaketime and a C compiler, that the tests cannot find.
set -eu
python=$1

# apt and conda-forge use the same package names.
missing() {
    "$python" -c '
from tests.support.faketime import find_library
from tests.support.servers import find_program

found = {name: find_program(name) for name in ("redis-server", "rabbitmq-server", "pgbouncer")}
found |= {"postgresql": find_program("postgres"), "libfaketime": find_library()}
found["gcc"] = find_program("cc") or find_program("gcc")
print(*(package for package, path in found.items() if not path))'
}

from_apt() {
    case " $* " in *" gcc "*) set -- "$@" libc6-dev ;; esac
    sh scripts/apt-install.sh "$@"
}

from_conda_forge() {
    action=create
    [ ! -d .tools/conda-meta ] || action=install
    for conda in micromamba mamba conda; do
        command -v "$conda" >/dev/null || continue
        echo "Installing $* from conda-forge into .tools/"
        "$conda" "$action" --yes --quiet --prefix "$PWD/.tools" \
            --override-channels --channel conda-forge "$@" && return 0
    done
    return 1
}

packages=$(missing)
for install in from_apt from_conda_forge; do
    if [ -n "$packages" ] && $install $packages; then
        packages=$(missing)
    fi
done
[ -n "$packages" ] || exit 0

cat >&2 <<MESSAGE
The tests start their own servers, but this could not be installed: $packages
Do one of these and run make again:
  Debian, Ubuntu   sudo apt-get install $packages
  macOS            brew install postgresql redis rabbitmq pgbouncer, and put their bin folders on PATH
  without root     put micromamba, mamba or conda on PATH; make then installs into .tools/
MESSAGE
exit 1
