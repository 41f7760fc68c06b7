#!/bin/bash
# Accepts nodes: checks each, compares them, and tests the network between those that passed.
#   sbatch --nodelist='gpu[01-64]' accept.sbatch [OPTION...]      the options are those of gpupath check
# gpupath-JOBID/bad-hosts lists the nodes that are faulty or were not measured. The status is 0 only if there is none,
# 1 for a fault, and else 2. docs/cluster.md has the settings.
#SBATCH --job-name=gpupath-accept
#SBATCH --exclusive --ntasks-per-node=1 --no-kill --time=30

gpupath=${GPUPATH:-gpupath}
deadline=${GPUPATH_SECONDS:-300}
nodes=${GPUPATH_NODES:-${SLURM_JOB_NODELIST:?start this with sbatch}}
folder=gpupath-$SLURM_JOB_ID
read -ra network_options <<<"${GPUPATH_NETWORK_OPTIONS:-}"
status=0 bad=()

give_up() {
  echo "UNKNOWN $*" >&2
  exit 2
}

# Takes the status of gpupath and the hosts that it blames. A fault outranks "could not tell".
note() {
  (($1 == 0 || status == 1)) || status=$(($1 == 1 ? 1 : 2))
  [ -z "$2" ] || bad+=("$2")
}

commas() { (IFS=, && echo "$*"); }

# The deadline ends gpupath; `timeout` ends a step on a node that no longer answers.
step() {
  timeout --kill-after=3 $((deadline + deadline / 10 + 3)) \
    srun --ntasks-per-node=1 --no-kill --kill-on-bad-exit=0 --wait=0 --cpu-bind=none --input=none "$@"
}

# From Slurm's words, such as gpu:h100:8(S:0-1),nic:2.
count_gpus() {
  local entry count=0
  for entry in ${1//,/ }; do
    [[ ${entry%%(*} =~ ^gpu:(.*:)?([0-9]+)$ ]] && count=$((count + BASH_REMATCH[2]))
  done
  # The instances of MIG, such as gpu:1g.10gb:7, do not tell how many cards there are.
  [[ $1 =~ [0-9]g\.[0-9]+gb ]] && count=1
  echo "$count"
}

# Each node has a step of its own, as srun ends a whole step that cannot start on one node. Reports come back through
# srun, so the nodes need no shared folder.
check_nodes() {
  local node running=0
  for node in "${gpu_nodes[@]}"; do
    ((++running <= 256)) || wait -n
    step --nodes=1 --ntasks=1 --nodelist="$node" "$gpupath" check --no-storage --node-name "$node" \
      --expect-gpus "${gpus[$node]}" --deadline "${deadline}s" "$@" --format json \
      >"$folder/nodes/$node.json" 2>"$folder/nodes/$node.log" &
  done
  wait
  find "$folder/nodes" -type f -empty -delete
}

compare_nodes() {
  local compare=("$gpupath" compare "$folder/nodes" --expect-nodes "$(commas "${gpu_nodes[@]}")") hosts
  compare+=(--ignore nothing-to-compare)
  "${compare[@]}" --format html --output "$folder/nodes.html"
  "${compare[@]}"
  hosts=$("${compare[@]}" --format hosts)
  local verdict=$?
  [[ $verdict == 0 || -n $hosts ]] || hosts=$(commas "${gpu_nodes[@]}")
  note $verdict "$hosts"
}

# test_network NAME NODE...
test_network() {
  local report=$folder/$1.json hosts verdict
  shift
  step --nodes=$# --ntasks=$# --nodelist="$(commas "$@")" \
    "$gpupath" network --deadline "${deadline}s" "${network_options[@]}" --format json >"$report"
  "$gpupath" explain "$report" --format html --output "${report%.json}.html"
  "$gpupath" explain "$report"
  hosts=$("$gpupath" explain "$report" --format hosts)
  verdict=$?
  # A test that was cut off, or left no report, vouches for none of its nodes.
  if [[ $verdict -gt 1 && -z $hosts ]] || grep -q '"deadline-reached"' "$report"; then hosts=$(commas "$@"); fi
  note $verdict "$hosts"
}

# Until the end every node counts as bad, so that a job that is killed accepts none.
mkdir -p "$folder/nodes"
echo "$nodes" >"$folder/bad-hosts" || give_up "cannot write to $PWD/$folder"
[[ $deadline =~ ^[1-9][0-9]{0,5}$ ]] || give_up "GPUPATH_SECONDS is no number of seconds: $deadline"
[[ $("$gpupath" --version) == gpupath* ]] || give_up "cannot run $gpupath; put it on PATH, or set GPUPATH"

declare -A gpus
while read -r node gres; do
  gpus[$node]=${GPUPATH_GPUS:-$(count_gpus "$gres")}
done < <(sinfo --all --Node --noheader --nodes="$nodes" --format='%N %G')
gpu_nodes=() skipped=()
for node in $(scontrol show hostnames "$nodes"); do
  # A node that Slurm does not list will leave no report.
  gpus[$node]=${gpus[$node]:-1}
  if [ "${gpus[$node]}" = 0 ]; then skipped+=("$node"); else gpu_nodes+=("$node"); fi
done
((${#skipped[@]} == 0)) || echo "SKIP Slurm lists no GPU on $(commas "${skipped[@]}")"
if ((${#gpu_nodes[@]} == 0)); then
  ((${#skipped[@]} == 0)) || : >"$folder/bad-hosts"
  give_up "no node was checked; if Slurm does not count GPUs here, set GPUPATH_GPUS"
fi

check_nodes "$@"
compare_nodes

# Nodes meet those with as many GPUs, since network takes a node with fewer for one that has lost some.
declare -A alike failed
for node in $( ((${#bad[@]} == 0)) || scontrol show hostnames "$(commas "${bad[@]}")"); do failed[$node]=1; done
for node in "${gpu_nodes[@]}"; do [ -n "${failed[$node]:-}" ] || alike[${gpus[$node]}]+=" $node"; done
for count in "${!alike[@]}"; do
  read -ra group <<<"${alike[$count]}"
  if [[ ${GPUPATH_NETWORK:-} == off || ${#group[@]} == 1 ]]; then
    echo "Not checked: the network of $(commas "${group[@]}")"
  else
    test_network "network-$count-gpus" "${group[@]}"
  fi
done

list=$(commas "${bad[@]}")
echo "$list" >"$folder/bad-hosts"
words=(PASS FAULT UNKNOWN)
echo "${words[status]} bad hosts: ${list:-none}; the reports are in $PWD/$folder"
exit $status
