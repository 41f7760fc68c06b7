#!/usr/bin/env bash
# Runs `gpupath check`. Where that cannot tell, as without a GPU, it shows what a real report looks like.
"$1" check
status=$?
((status == 2)) || exit "$status"
example=examples/reports/h100-check.json
printf '\nThis machine could not be judged. For comparison, a report recorded on an H100 (%s):\n\n' "$example"
"$1" explain "$(dirname "$0")/../$example"
