#!/bin/sh
# A Slurm prolog. Slurm drains a node on any status but 0, so only a fault (1) is passed on, and never "could not
# tell" (2). It uses topo, which loads no GPU and takes about a second. A prolog has no PATH.
gpupath=${GPUPATH:-/usr/bin/gpupath}

verdict=$("$gpupath" topo --expect-gpus 8 --timeout 5 --format line)
status=$?
echo "gpupath: $verdict"
[ "$status" -ne 1 ]
