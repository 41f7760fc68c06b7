#!/usr/bin/env bash
# Runs the linters; needs `scripts/setup.sh ci`.
#   scripts/lint.sh            check everything
#   scripts/lint.sh --changed  reformat and check only what differs from the main branch
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.deps/venv/bin:$PATH

if [ "${1:-}" = --changed ]; then
  files() {
    git diff --name-only --diff-filter=d "$(git merge-base main HEAD)" -- "$@"
    git ls-files --others --exclude-standard -- "$@"
  }
  clang_format=(-i) ruff_format=() jobs=1
else
  files() { git ls-files -- "$@"; }
  clang_format=(--dry-run --Werror) ruff_format=(--check) jobs=$(nproc)
fi

files '*.cpp' '*.hpp' '*.cu' '*.cuh' | xargs -r clang-format "${clang_format[@]}"
files '*.py' '*.pyi' | xargs -r ruff format --quiet "${ruff_format[@]}"
files '*.py' '*.pyi' | xargs -r ruff check --quiet
if [ -n "$(files '*.py' '*.pyi')" ]; then
  git ls-files --cached --others --exclude-standard -- '*.py' '*.pyi' ':!tests' | xargs -r mypy
fi
files '.github/workflows/*.yml' | xargs -r .deps/lint-tools/bin/actionlint
cmake --preset lint >/dev/null
tidy() { xargs -r -n1 -P"$jobs" clang-tidy --quiet --extra-arg=-Wno-error --extra-arg=-fno-caret-diagnostics "$@"; }
if [ "${1:-}" = --changed ]; then
  files '*.cpp' | tidy -p build/lint
else
  # Whole folders at a time, as they are compiled, take a third as long. Two checks need each file on its own.
  cmake --preset release >/dev/null
  grep -oP '"file": "\K[^"]+\.(cpp|cxx)(?=")' build/release/compile_commands.json | grep -v /nanobind/ | sort -u |
    tidy -p build/release --config-file=.clang-tidy --checks=-bugprone-suspicious-include
  git grep -lE '^ *using [a-zA-Z_:]+;|#include ".*\.cpp"' -- '*.cpp' |
    tidy -p build/lint --checks='-*,misc-unused-using-decls,bugprone-suspicious-include'
fi
echo "lint: clean"
