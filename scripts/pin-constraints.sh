#!/bin/sh
# Rewrites constraints.txt from a fresh install. Run it with the oldest supported Python.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

sh scripts/create-venv.sh "$scratch/venv"
"$scratch/venv/bin/python" -m pip install --quiet --editable '.[test,bench]'
# Unlike `pip freeze`, this never prints where a package came from.
"$scratch/venv/bin/python" -m pip list --format=freeze \
    --exclude stepwell --exclude pip --exclude setuptools >"$scratch/pins"
{
    echo "# The versions that the tests run against. Written by \`make constraints\`."
    cat "$scratch/pins"
} >constraints.txt
