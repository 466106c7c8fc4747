#!/bin/sh
# Usage: create-venv.sh FOLDER. Uses $PYTHON, or else the first Python that is new enough.
set -eu
folder=$1
found=

create_with() {
    version=$("$1" -c 'import platform; print(platform.python_version())' 2>/dev/null) || return 0
    if ! "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        found="$found $1 is $version."
        return 0
    fi
    echo "Creating $folder with Python $version"
    "$1" -m venv "$folder" && exit 0
    # make would take a half-made environment for a finished one.
    rm -f "$folder"/bin/python*
    echo "$1 could not create $folder. On Debian and Ubuntu, install python3-venv." >&2
    exit 1
}

if [ -n "${PYTHON:-}" ]; then
    create_with "$PYTHON"
    found=${found:-" $PYTHON does not run."}
else
    # A distribution's build is optimised. pyenv's is not by default, and takes half as long again.
    if /usr/bin/python3 -c 'import ensurepip' 2>/dev/null; then
        create_with /usr/bin/python3
    fi
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        create_with "$python"
    done
fi
echo "stepwell needs Python 3.11 or later.${found:- None is on PATH.}" >&2
echo "Install one, or name it: make demo PYTHON=/path/to/python3.11" >&2
exit 1
