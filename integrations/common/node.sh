# What the scripts that run on a node share. Source it from bash.
# shellcheck shell=bash

# A prolog and NHC get no environment, so settings come from a file; see docs/cluster.md.
settings=${GPUPATH_SETTINGS:-/etc/default/gpupath}
# shellcheck disable=SC1090
[ ! -e "$settings" ] || . "$settings"

export PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin
# The program that was installed with this file comes first.
[[ $(readlink -f "${BASH_SOURCE[0]}") =~ (.*)/share/gpupath/integrations/common/ ]] && PATH=${BASH_REMATCH[1]}/bin:$PATH
gpupath=${GPUPATH:-gpupath}
deadline=${GPUPATH_SECONDS:-20}
read -ra options <<<"${GPUPATH_OPTIONS:-}"

unknown() {
  local line="UNKNOWN $*"
  printf '%.79s\n' "${line//[^[:print:]]/?}"
  exit 2
}

# Sets `gpus` to how many GPUs this node should have: its argument, else GPUPATH_GPUS, else what the PCI bus shows.
expect_gpus() {
  gpus=${1:-${GPUPATH_GPUS:-}}
  if [ -n "$gpus" ]; then
    [[ $gpus =~ ^(0|[1-9][0-9]{0,2})$ ]] || unknown "no number of GPUs: $gpus"
    return
  fi
  local bus=${HWLOC_FSROOT:-}/sys/bus/pci/devices device idle=0
  [ -d "$bus" ] || unknown "no PCI bus is in sight; set GPUPATH_GPUS"
  gpus=0
  for device in "$bus"/*; do
    [[ -d $device && $(<"$device/vendor") == 0x10de && $(<"$device/class") == 0x03* ]] || continue
    case $(readlink "$device/driver") in
    */nvidia) gpus=$((gpus + 1)) ;;
    */vfio-pci) ;; # lent to a VM
    *) idle=1 ;;
    esac
  done
  # Beside working cards, one without the driver may be a display's. Alone, it shows that the driver is not loaded.
  ((gpus > 0)) || gpus=$idle
}

# Runs `gpupath health`, and sets `status`, and `lines` to all that it printed.
# A worker that is stuck in the driver outlives SIGKILL and keeps its pipe open, so this reads up to a mark and not to
# the pipe's end. Nor does the worker get the caller's own output, whose reader would wait for it.
read_health() {
  local line
  [[ $deadline =~ ^[1-9][0-9]{0,5}$ ]] || unknown "GPUPATH_SECONDS is no number of seconds: $deadline"
  lines=() status=
  while IFS= read -r line; do
    if [[ $line == "gpupath ended with "* ]]; then
      status=${line##* }
      break
    fi
    [ -z "$line" ] || lines+=("$line")
  done < <(
    exec </dev/null 2>&1
    timeout --signal=KILL $((deadline + 5)) \
      "$gpupath" health --expect-gpus "$gpus" --deadline "${deadline}s" "${options[@]}" "$@"
    printf '\ngpupath ended with %d\n' $?
  )
}

# For a run that gave no verdict.
explain_failure() {
  case $status in
  126 | 127) unknown "not checked: cannot run $gpupath" ;;
  137) unknown "not checked: gpupath was killed, or took over $((deadline + 5)) s" ;;
  *) unknown "not checked (status $status): ${lines[*]: -1}" ;;
  esac
}

# shellcheck disable=SC2034
no_gpu="SKIP no NVIDIA GPU is expected here"
