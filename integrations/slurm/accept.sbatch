#!/bin/bash
# Accepts nodes of one size: checks each, compares them, and tests the network between those that passed.
#   sbatch --nodelist='gpu[01-64]' --gpus-per-node=8 accept.sbatch [OPTION...]      the options are gpupath check's
# gpupath-JOBID/bad-hosts lists the nodes that are faulty or were not measured. The status is 0 only if there is none,
# 1 for a fault, and else 2. docs/cluster.md has the settings.
#SBATCH --job-name=gpupath-accept
#SBATCH --exclusive --ntasks-per-node=1 --no-kill --time=30

gpupath=${GPUPATH:-gpupath}
deadline=${GPUPATH_SECONDS:-300}
gpus=${GPUPATH_GPUS:-${SLURM_GPUS_PER_NODE##*:}}
nodes=${GPUPATH_NODES:-${SLURM_JOB_NODELIST:?start this with sbatch}}
folder=gpupath-$SLURM_JOB_ID
read -ra network_options <<<"${GPUPATH_NETWORK_OPTIONS:-}"
status=0 bad=

give_up() {
  echo "UNKNOWN $*" >&2
  exit 2
}

# Takes the status of gpupath and the hosts that it blames. A fault outranks "could not tell".
note() {
  (($1 == 0 || status == 1)) || status=$(($1 == 1 ? 1 : 2))
  bad+=${2:+${bad:+,}$2}
}

# The deadline ends gpupath; `timeout` ends a step on a node that no longer answers.
step() {
  timeout --kill-after=3 $((deadline + deadline / 10 + 3)) \
    srun --ntasks-per-node=1 --no-kill --kill-on-bad-exit=0 --wait=0 --cpu-bind=none --input=none "$@"
}

# A step gets only the GPUs that the job asked for, even with --exclusive, and may not see that there are others.
require_whole_nodes() {
  local listed node gres entry count
  listed=$(sinfo --all --Node --noheader --nodes="$SLURM_JOB_NODELIST" --format='%N %G') || give_up "sinfo failed"
  while read -r node gres; do
    [[ $gres =~ [0-9]g\.[0-9]+gb ]] && give_up "$node is in MIG mode, where the paths between GPUs cannot be measured"
    count=0
    for entry in ${gres//,/ }; do
      [[ ${entry%%(*} =~ ^gpu:(.*:)?([0-9]+)$ ]] && count=$((count + BASH_REMATCH[2]))
    done
    ((count <= gpus)) || give_up "$node has $count GPUs; accept it in a job with --gpus-per-node=$count"
  done <<<"$listed"
}

# Each node has a step of its own, so that one on which srun cannot start spoils no other. Reports come back through
# srun, so the nodes need no shared folder.
check_nodes() {
  local node running=0
  for node in $(scontrol show hostnames "$nodes"); do
    ((++running <= 256)) || wait -n
    step --nodes=1 --ntasks=1 --nodelist="$node" "$gpupath" check --no-storage --node-name "$node" \
      --expect-gpus "$gpus" --deadline "${deadline}s" "$@" --format json \
      >"$folder/nodes/$node.json" 2>"$folder/nodes/$node.log" &
  done
  wait
  find "$folder/nodes" -type f -empty -delete
}

compare_nodes() {
  local compare=("$gpupath" compare "$folder/nodes" --expect-nodes "$nodes" --ignore nothing-to-compare) hosts verdict
  "${compare[@]}" --format html --output "$folder/nodes.html"
  "${compare[@]}"
  hosts=$("${compare[@]}" --format hosts)
  verdict=$?
  [[ $verdict == 0 || -n $hosts ]] || hosts=$nodes
  note $verdict "$hosts"
}

test_network() {
  local report=$folder/network.json all hosts verdict
  all=$(IFS=, && echo "$*")
  step --nodes=$# --ntasks=$# --nodelist="$all" \
    "$gpupath" network --deadline "${deadline}s" "${network_options[@]}" --format json >"$report"
  "$gpupath" explain "$report" --format html --output "$folder/network.html"
  "$gpupath" explain "$report"
  hosts=$("$gpupath" explain "$report" --format hosts)
  verdict=$?
  # A test that was cut off, or left no report, vouches for none of its nodes.
  if [[ $verdict -gt 1 && -z $hosts ]] || grep -q '"deadline-reached"' "$report"; then hosts=$all; fi
  note $verdict "$hosts"
}

# Until the end every node counts as bad, so that a job that is killed accepts none.
mkdir -p "$folder/nodes"
echo "$nodes" >"$folder/bad-hosts" || give_up "cannot write to $PWD/$folder"
[[ $gpus =~ ^[1-9][0-9]{0,2}$ ]] || give_up "give sbatch --gpus-per-node=N, or else set GPUPATH_GPUS=N"
[[ $deadline =~ ^[1-9][0-9]{0,5}$ ]] || give_up "GPUPATH_SECONDS is no number of seconds: $deadline"
[[ $("$gpupath" --version) == gpupath* ]] || give_up "cannot run $gpupath; put it on PATH, or set GPUPATH"
require_whole_nodes

check_nodes "$@"
compare_nodes
mapfile -t passed < <(scontrol show hostnames "$nodes" | grep -vxFf <([ -z "$bad" ] || scontrol show hostnames "$bad"))
if [[ ${GPUPATH_NETWORK:-} == off || ${#passed[@]} -lt 2 ]]; then
  echo "The network was not tested."
else
  test_network "${passed[@]}"
fi

echo "$bad" >"$folder/bad-hosts"
words=(PASS FAULT UNKNOWN)
echo "${words[status]} bad hosts: ${bad:-none}; the reports are in $PWD/$folder"
exit $status
