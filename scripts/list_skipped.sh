#!/usr/bin/env bash
# CTest hides the output of a test program that passes, and with it the cases that it skipped.
grep -ahE '^(SKIPPED |\[  SKIPPED \] [A-Za-z])' "$1/Testing/Temporary/LastTest.log" | sort -u
exit 0
