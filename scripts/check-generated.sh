#!/bin/sh
# Fails unless the console's committed bundle and API types are what their sources give.
set -eu
cd console
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT

npm run --silent types -- --check || {
    echo "console/src/api/schema.d.ts is out of date; run: make openapi" >&2
    exit 1
}
npm run --silent build -- --outDir "$fresh" --logLevel warn
diff -rq "$fresh" ../src/stepwell/web/static || {
    echo "The console's bundle is out of date; run: make console" >&2
    exit 1
}
