#!/bin/sh
# Writes the .env beside compose.yaml, with new passwords and a key. They are hex, as two go into URLs.
set -eu
cd "$(dirname "$0")"
if [ -e .env ]; then
    echo "$PWD/.env exists, and the database may have its passwords, so it is left alone." >&2
    exit 1
fi

umask 077
{
    for name in POSTGRES DATABASE REDIS FLOWER; do
        echo "${name}_PASSWORD=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
    done
    echo "STEPWELL_SECRET_KEY=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')"
    cat <<'OPTIONS'

# APP_FOLDER=/path/to/my-app
# STEPWELL_APP=workflow_app:wf
# STEPWELL_PUBLIC_URL=https://workflows.example.com
# WORKERS=2
# WORKER_PROCESSES=2
OPTIONS
} >.env
echo "Wrote $PWD/.env. Keep a copy of its STEPWELL_SECRET_KEY apart from the backups."
