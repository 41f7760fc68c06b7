#!/usr/bin/env bash
# Makes FOLDER/NAME an environment of conda-forge's packages, unless it has just those. It needs no root and no conda.
#   scripts/fetch_conda.sh FOLDER NAME PACKAGE... [-BARRED_PACKAGE...]
set -euo pipefail
deps=$1 prefix=$1/$2
shift 2
[ "$(cat "$prefix/asked" 2>/dev/null)" != "$*" ] || exit 0

echo "Taking $* from conda-forge" >&2
[ -x "$deps/venv/bin/pip" ] || python3 -m venv "$deps/venv"
"$deps/venv/bin/python3" -m pip install --quiet --disable-pip-version-check 'py-rattler>=0.22,<0.31'
"$deps/venv/bin/python3" "$(dirname "$0")/fetch_conda.py" "$deps/conda" "$prefix" "$@"
echo "$*" >"$prefix/asked"
