#include "judge/catalogue.hpp"

#include <fmt/core.h>
#include "judge/rules/rules.hpp"
#include "judge/spelling.hpp"

namespace gpupath::judge {
namespace {

constexpr std::string_view peer_path_fix =
    "check the likely causes in this order: an IOMMU that translates (boot with iommu=pt), ACS on the route, a driver "
    "that claims peer access for a card without it; meanwhile set NCCL_P2P_DISABLE=1";

constexpr std::string_view large_loss = "warn, if it loses 0.25 s and 5% of the time";

// id, check, area, owner; meaning; severity; fix
constexpr Rule rules[] = {
    {"driver-mismatch", driver_mismatch, Area::gpu, Owner::administrator,
     "The driver's libraries and its kernel module are of different versions", "fault",
     "restart the machine, or unload and load the nvidia modules, so that the module matches the upgraded libraries; "
     "in a container, remove any libcuda or libnvidia-ml that the image brings"},
    {"gpu-missing", gpu_missing, Area::gpu, Owner::repair, "A GPU that should be there cannot be used",
     "fault if the driver offers fewer than --expect-gpus, cannot reach one, or has taken a card that it does not "
     "list; warn for a card with no driver, and for a board that is not full; unknown with no driver or GPU, or if "
     "CUDA leaves out one that was to be measured",
     "look for NVRM or Xid lines in dmesg, then power-cycle the machine and reseat the card"},
    {"gpu-xid", gpu_xid, Area::gpu, Owner::hardware,
     "The kernel's log has an Xid or SXid error, or a GPU that fell off the bus",
     "fault for two hours after one that needs a reset or a restart, then warn for a week; warn for two hours after a "
     "program's own; else info",
     "take the action that NVIDIA's catalogue gives, which the finding names"},
    {"gpu-memory-errors", gpu_memory_errors, Area::gpu, Owner::repair,
     "A GPU has had uncorrected memory errors, or can repair no more",
     "fault. Corrected errors and finished repairs are normal",
     "end its jobs and reset it (nvidia-smi -r -i INDEX); if errors return, or the evidence calls for it, have it "
     "replaced"},
    {"gpu-needs-reset", gpu_needs_reset, Area::gpu, Owner::administrator,
     "A memory repair is pending, or the driver asks for a reset or a restart",
     "fault; warn where it only asks for peer traffic to end",
     "end its jobs and reset it (nvidia-smi -r -i INDEX), or restart the machine"},
    {"gpu-throttled", gpu_throttled, Area::gpu, Owner::repair,
     "A GPU's clocks are held down by heat or by the power supply",
     "fault for the hardware's thermal slowdown and power brake; warn for other slowdowns; info for a lowered power "
     "limit. Idling and the power cap are normal",
     "check the fans, the airflow and the heat sink, and the power supplies and their cables"},
    {"diagnostic-failed", nullptr, Area::gpu, Owner::hardware,
     "A test of dcgmi diag failed, for a reason that no other finding covers",
     "fault; warn where a setting or a busy GPU is the cause",
     "run it again on idle GPUs, and read dmesg; if it fails again, have the GPU serviced"},
    {"fabric-not-ready", fabric_not_ready, Area::gpu, Owner::administrator,
     "CUDA fails with error 802, or the NVSwitch fabric is not up or not healthy",
     "fault; warn while it is degraded or recovering; unknown for a lone GPU that CUDA has not refused",
     "start nvidia-fabricmanager, in exactly the driver's version, and read its log"},
    {"gpu-busy", gpu_busy, Area::gpu, Owner::user,
     "A GPU has compute processes, or holds over 256 MiB and is 30% loaded or half full", "unknown; warn with --force",
     "wait, pick idle GPUs with --gpus, or measure anyway with --force"},
    {"probe-timeout", probe_timeout, Area::gpu, Owner::hardware,
     "A probe or the driver stopped answering, or a message never arrived",
     "fault; unknown on a GPU that another job is using",
     "read dmesg, and a stalled rank's own output; between PCIe peers check the IOMMU and ACS, and meanwhile set "
     "NCCL_P2P_DISABLE=1"},
    {"deadline-reached", deadline_reached, Area::gpu, Owner::user, "--deadline ended the run before it was done",
     "unknown", "allow more time; if a step that normally takes a second is named, the driver hangs: read dmesg"},
    {"probe-crashed", probe_crashed, Area::gpu, Owner::hardware, "The worker died in a probe",
     "fault; unknown on a GPU that another job is using",
     "look for Xid lines in dmesg, and check that the driver's libraries match its kernel module"},
    {"out-of-memory", out_of_memory, Area::gpu, Owner::user, "A probe or a job found too little free memory",
     "unknown; fault where a job died of it", "free some memory, or pick other GPUs with --gpus"},
    {"probe-failed", probe_failed, Area::gpu, Owner::user, "A call to the driver failed",
     "fault if CUDA does not start though the driver lists GPUs; else unknown",
     "mend what the message names, or pick other GPUs with --gpus"},
    {"p2p-corrupt", p2p_corrupt, Area::peer, Owner::hardware, "Bytes sent to a peer arrived wrong, or not at all",
     "fault", peer_path_fix},
    {"copy-corrupt", copy_corrupt, Area::peer, Owner::repair,
     "Bytes copied to or from the host, or within a GPU, arrived wrong", "fault",
     "take the machine out of service; check nvidia-smi -q -d ECC, and dmesg for Xid and AER lines"},
    {"pcie-link-degraded", pcie_link_degraded, Area::link, Owner::repair,
     "A GPU's PCIe link, or a switch uplink above it, is narrow, or slow under load",
     "fault below what both ends can do, under load; warn for a narrow link at rest, and where the slot cannot be "
     "seen; info where the slot or the VM is built so",
     "reseat the card or its riser, and check the slot's bifurcation and speed in the firmware settings"},
    {"pcie-errors", pcie_errors, Area::link, Owner::repair,
     "PCIe errors of a GPU, or of a port above it, rose during the run",
     "fault for fatal ones, and any that the kernel could not correct; warn for corrected ones and replays above 0.06 "
     "a minute for each lane and GT/s",
     "reseat the card and its riser or cable, and look for AER lines in dmesg"},
    {"nvlink-degraded", nvlink_degraded, Area::link, Owner::repair,
     "A GPU has fewer or slower NVLinks than its model should, or than others of its model",
     "fault; warn where all bridged cards lack the same links, and in a VM; info for a VM's share of a board. A card "
     "without a bridge, a lone module and MIG are fine",
     "reseat the NVLink bridge or the module, and look for Xid 74 in dmesg"},
    {"nvlink-errors", nvlink_errors, Area::link, Owner::repair, "NVLink errors rose during the run, or CUDA met one",
     "fault for replays, recoveries, failed recoveries and 100 CRC errors a second; else warn",
     "look for Xid 74 and SXid lines in dmesg, and restart the machine; if errors go on, have the bridge or the GPU "
     "board serviced"},
    {"acs-redirect", acs_redirect, Area::link, Owner::administrator,
     "A PCIe switch port on a route sends its traffic up to the CPU",
     "fault between two GPUs; warn towards a NIC or a drive; unknown where only root can read the port, or a capture "
     "does not place it. VMs do not count",
     "turn ACS off in the firmware settings, or for each port until the next boot: setpci -s PORT ECAP_ACS+0x6.w=0000"},
    {"iommu-translating", iommu_translating, Area::link, Owner::administrator,
     "The IOMMU translates the addresses of PCIe peers on bare metal, or of NVMe drives",
     "warn; fault with slow or wrong peer copies",
     "boot with iommu=pt, or turn the IOMMU (VT-d, AMD-Vi) off in the firmware settings"},
    {"p2p-slower-than-staged", p2p_slower_than_staged, Area::peer, Owner::hardware,
     "A direct copy between GPUs is slower than one through the host", "warn below 0.6 of its rate; fault below 0.3",
     peer_path_fix},
    {"p2p-latency-high", p2p_latency_high, Area::peer, Owner::hardware, "A round trip between peers is above its range",
     "warn; fault at 2.5 times the range. Copy latency only warns, at ten times", peer_path_fix},
    {"p2p-unavailable", p2p_unavailable, Area::peer, Owner::user,
     "The driver gives a pair no peer access, so its traffic goes through the host",
     "warn; fault where both are on NVSwitches; info under MIG and confidential computing",
     "run jobs on GPUs that have peer access; the usual obstacles are the chipset, different sockets or models, and a "
     "hypervisor (nvidia-smi topo -p2p r gives the driver's reason)"},
    {"topology-hidden", topology_hidden, Area::link, Owner::provider,
     "A VM shows its own PCI tree between GPUs that have no NVLink; in a capture, four or more GPUs are all PHB",
     "unknown", "ask for the host's topology, or for an NCCL topology file (NCCL_TOPO_FILE)"},
    // It passes over the paths that the faults above explain.
    {"bandwidth-low", bandwidth_low, Area::link, Owner::hardware,
     "A rate is below its range or below its siblings', and no other fault explains it",
     "fault under 0.75 of the range for a one-way copy-engine copy on a known route, and under 0.85 of like paths in "
     "GPU memory or over NVLink; else warn, as always for a VM's link to the host and for many copies at once",
     "check the likely causes in the order that the finding gives"},
    {"rate-falling", rate_falling, Area::link, Owner::hardware,
     "A path's rate fell from the start of a soak to its end, and no path that shares its link or GPU gained as much",
     "warn below 0.8 of the start in GPU memory or over NVLink, and below 0.6 elsewhere; fault where throttling or "
     "errors that are a fault explain it",
     "soak it again while nothing else runs; if it falls again, check the cooling and the power supply "
     "(nvidia-smi -q -d TEMPERATURE,PERFORMANCE), and look for Xid and AER lines in dmesg"},
    {"nic-down", nic_down, Area::network, Owner::hardware,
     "An InfiniBand, RoCE or EFA port that jobs need is not active",
     "fault if most like cards are up, if it had a link, if most poll in vain, or below --expect-nics; warn if half "
     "may be meant to be down; unknown or info where there may never have been a cable",
     "check the cable, its transceivers, the switch's port and the subnet manager"},
    {"nic-degraded", nic_degraded, Area::network, Owner::hardware,
     "A port is slower than its like, its card's PCIe link is narrow or slow, or it is slow with every partner",
     "fault below most like cards, in pairs, or where a degraded PCIe link cannot carry the port's rate; else warn; "
     "info where the slot is built so",
     "reseat or replace the cable; for a PCIe link, reseat the card"},
    {"rdma-errors", rdma_errors, Area::network, Owner::hardware, "A port's error counters rose during the run",
     "fault for a lost link or damage on a port for jobs; warn for other ports, and for retries. Lifetime counts are "
     "no evidence",
     "clean or replace the cable and its transceivers; for retries, look for congestion or a dead peer"},
    {"rdma-unavailable", rdma_unavailable, Area::network, Owner::administrator,
     "The cards are there, but a job lacks their driver, a device node or libibverbs, or any way to do GPUDirect RDMA",
     "warn; fault with --expect-nics if no card can be used; info in a container that has only some of the GPUs",
     "install rdma-core, give a container /dev/infiniband, and load nvidia-peermem or use NVIDIA's open kernel module"},
    {"memlock-too-low", memlock_too_low, Area::network, Owner::administrator,
     "A process may lock less than 1 GiB, and RDMA locks every buffer", "warn, where a port for jobs can be used",
     "set memlock to unlimited in /etc/security/limits.conf, and LimitMEMLOCK=infinity for the service that starts "
     "jobs"},
    {"shm-too-small", shm_too_small, Area::network, Owner::administrator,
     "/dev/shm holds less than 1 GB, or has less than 64 MiB free", "warn, with two or more GPUs",
     "enlarge it: mount -o remount,size=50% /dev/shm"},
    {"read-corrupt", read_corrupt, Area::storage, Owner::administrator,
     "What arrived differs from the file, which did not change meanwhile", "fault",
     "stop using this path; check the IOMMU, ACS and the kernel's log"},
    {"gds-io-errors", gds_io_errors, Area::storage, Owner::administrator, "Reads or writes through cuFile failed",
     "warn", "see cufile.log and the kernel's log; check the IOMMU and ACS"},
    {"gds-required", gds_required, Area::storage, Owner::user,
     "--require-gds was given, and a request was not direct or cuFile could not be used", "fault",
     "`gpupath topo --storage PATH` lists the obstacles"},
    {"gds-path-unknown", gds_path_unknown, Area::storage, Owner::user,
     "cuFile's counters do not cover some requests, or gdsio's", "unknown",
     "cuFile counts paths from 1.15 (CUDA 13.0) on, or from 1.17 if it skips topology detection; never for Weka, "
     "GPFS or host buffers, nor for batches and vectors in compatibility mode; a killed process loses its last counts"},
    {"cufile-bypassed", cufile_bypassed, Area::storage, Owner::user,
     "No request reached cuFile, although it was asked for", "warn",
     "use --compat-mode auto, and unset KVIKIO_COMPAT_MODE"},
    {"trace-blind", trace_blind, Area::storage, Owner::user,
     "The trace library got into none of the command's processes, or the command ended before --delay", "unknown",
     "trace a dynamically linked program; for a container, run gpupath trace inside it"},
    {"storage-not-measured", storage_not_measured, Area::storage, Owner::user,
     "A read could not be made, hung or crashed", "unknown; info if other reads were made",
     "remove the cause that the evidence names, or read another file"},
    {"gds-compat-fallback", gds_compat_fallback, Area::storage, Owner::administrator,
     "cuFile took its POSIX path, which skips the page cache and is slower than a plain read",
     "warn. That the fallback is allowed is no evidence",
     "remove the obstacle, or leave cuFile out with KVIKIO_COMPAT_MODE=on"},
    {"cufile-register-failed", cufile_register_failed, Area::storage, Owner::administrator,
     "cuFile refused a file, and cannot read it even by its fallback", "warn",
     "in a container, mount /run/udev and a volume of the host; `gpupath topo --storage PATH` lists other obstacles"},
    {"cufile-buffer-failed", nullptr, Area::storage, Owner::user, "cuFile or nvidia-fs could not register a GPU buffer",
     "warn",
     "check the likely causes in this order: a GPU without GPUDirect Storage (GeForce), memory that is not from "
     "cudaMalloc, a full BAR1 (nvidia-smi -q -d MEMORY), an nvidia-fs that does not match the driver; dmesg has its "
     "own words"},
    {"gds-unavailable", gds_unavailable, Area::storage, Owner::administrator, "Something rules GPUDirect Storage out",
     "warn, for each obstacle in topo and explain and for the first elsewhere; info in a check without --storage. "
     "Counted direct requests overrule it",
     "remove the obstacle that the finding names"},
    {"gds-distant-drive", gds_distant_drive, Area::storage, Owner::user, "A drive is on another socket than a GPU",
     "info", "give each GPU its data from a drive on its own switch or socket"},
    {"allreduce-corrupt", allreduce_corrupt, Area::collective, Owner::hardware,
     "An all-reduce, or another collective, left a wrong element on some rank", "fault",
     "run gpupath p2p to find the path that spoils data, and meanwhile set NCCL_P2P_DISABLE=1"},
    {"allreduce-slow", allreduce_slow, Area::collective, Owner::hardware,
     "An all-reduce levels off below the least that a plain ring gives, or its largest sizes fall under half of its "
     "peak",
     "fault under 0.7 of that least; warn above, on PCIe, with the number of nodes guessed, for a fall, and under 0.7 "
     "of a tree's least where a ring would be slower still",
     "look for the slow pair with gpupath p2p, and for NCCL_* variables that turn a path off"},
    {"allreduce-dip", allreduce_dip, Area::collective, Owner::user,
     "A size from 16 KiB up takes twice as long as a larger one",
     "warn, though healthy systems do this too; info if it is under 10 ms, and not in the size's in-place timing",
     "run it again; if the dip stays, NCCL changes protocol at the wrong size: compare NCCL_PROTO=Simple and "
     "NCCL_PROTO=^LL, or try another NCCL version"},
    {"collective-slow", collective_slow, Area::collective, Owner::hardware,
     "A collective other than all-reduce levels off below the least that healthy systems give, or its largest sizes "
     "fall under half of its peak",
     "as allreduce-slow; send-receive between nodes only warns",
     "run it with NCCL_DEBUG=INFO, and look for the slow pair with gpupath p2p"},
    {"collective-dip", collective_dip, Area::collective, Owner::user,
     "In a collective other than all-reduce, a size from 16 KiB up takes twice as long as a larger one",
     "warn, though healthy systems do this too; info if it is under 10 ms, and not in the size's in-place timing",
     "run it again; if the dip stays, compare NCCL_PROTO=Simple, or try another NCCL version"},
    {"allreduce-below-best", allreduce_below_best, Area::collective, Owner::user,
     "An all-reduce is below the estimate, and normal for a plain ring", "info",
     "unset NCCL_ALGO and NCCL_NVLS_ENABLE, try a newer NCCL, or add nvidia-smi topo -m"},
    {"allreduce-not-judged", allreduce_not_judged, Area::collective, Owner::user,
     "A sweep stops before its plateau, or the GPU model or the network's rate is missing", "unknown",
     "sweep to 8 GiB; give --gpu-model or --network"},
    {"run-invalid", run_invalid, Area::collective, Owner::user,
     "A run measures no link: unrelated jobs (built without MPI), one rank, one shared GPU, a gather or a scatter, or "
     "a failure",
     "unknown", "run all_reduce_perf, built with MPI=1, with a GPU for each rank"},
    {"nccl-socket-fallback", nccl_socket_fallback, Area::collective, Owner::administrator, "Channels go via NET/Socket",
     "warn; fault where pairs of nodes then get under 0.4 of their cards' rate. The line 'Using network Socket' alone "
     "is no evidence",
     socket_causes},
    {"nccl-no-gdr", nccl_no_gdr, Area::collective, Owner::administrator, "Network channels lack GPUDirect RDMA",
     "warn; fault where pairs of nodes then get under 0.4 of their cards' rate",
     "check the likely causes in this order: nvidia-peermem is not loaded and dma-buf is not available, the NIC is too "
     "far from the GPU (nvidia-smi topo -m; NCCL_NET_GDR_LEVEL), the GPU has no GPUDirect RDMA (GeForce)"},
    {"nccl-shm-fallback", nccl_shm_fallback, Area::collective, Owner::administrator,
     "Channels within a node go through host memory", "warn",
     "check the likely causes in this order: the GPUs have no peer access (nvidia-smi topo -p2p r), NCCL avoids it "
     "across this CPU (NCCL_P2P_LEVEL), each rank sees only its own GPU"},
    {"nccl-warning", nccl_warning, Area::collective, Owner::user, "The log has NCCL WARN or ATTN lines", "info",
     "if the job failed, start from the first warning"},
    {"nccl-wrong-interface", nullptr, Area::job, Owner::user,
     "The ranks cannot reach each other over the network interface that they chose", "fault",
     "name the interface that joins the nodes in NCCL_SOCKET_IFNAME (ip -br addr), give containers the host network, "
     "and open all ports between the nodes"},
    {"nccl-nvls-failed", nullptr, Area::job, Owner::administrator, "NCCL cannot set up NVLink SHARP", "fault",
     "stop the fabric manager, reset the GPUs (nvidia-smi -r) and start it again, or reboot; meanwhile set "
     "NCCL_NVLS_ENABLE=0"},
    {"collective-timeout", nullptr, Area::job, Owner::user,
     "Ranks gave up waiting for each other, and no error of one explains it", "fault",
     "give gpupath the logs of all ranks, to find the one that is behind; TORCH_NCCL_DESYNC_DEBUG=1 makes PyTorch name "
     "it"},
    {"job-failed", nullptr, Area::job, Owner::user, "A job died, for a reason that no other finding covers",
     "fault; unknown where the log ends in a warning of NCCL's that gpupath does not know, or in a traceback",
     "run it with NCCL_DEBUG=WARN, and give gpupath the logs of all ranks, with dmesg and nvidia-smi -q from their "
     "nodes"},
    {"pageable-copies", pageable_copies, Area::trace, Owner::user,
     "A traced program waits for copies between a GPU and host memory that is not pinned", large_loss,
     "pin one buffer, and use it again and again; for a DataLoader's batches, send fewer bytes"},
    {"small-copies", small_copies, Area::trace, Owner::user,
     "It waits for many copies of 64 KiB or less, as .item() in a loop makes", large_loss,
     "keep the values on the GPU, and copy many at once"},
    {"copies-slow", copies_slow, Area::trace, Owner::user,
     "Its pinned or peer copies are slower than their route, or their memory is pinned on the far socket", large_loss,
     "run gpupath check on the idle machine; if that passes, the program's own copies or another job's share the link"},
    {"file-read-slow", file_read_slow, Area::trace, Owner::user,
     "It reads a file more slowly than the drive or the page cache can deliver", large_loss,
     "read pieces of a few MiB with several threads, as gpupath.load_safetensors and gpupath.File do"},
    {"gpu-starved", gpu_starved, Area::trace, Owner::user,
     "After its warm-up, its GPU keeps waiting a millisecond or more for the host", large_loss,
     "prepare the data ahead of the step that needs it, in other processes"},
    {"rank-late", rank_late, Area::trace, Owner::user,
     "Its other ranks keep waiting for one in collectives, the same one or each in turn", large_loss,
     "give no rank more work than the others; if the late one has none, run gpupath health on its host, since a "
     "throttled "
     "GPU is late too"},
    {"file-skipped", file_skipped, Area::capture, Owner::user, "A file was not read, while others were",
     "info if it is empty or in no known format; unknown if it is damaged, past a limit or cannot be opened",
     "explain that file alone, which says more"},
    {"capture-incomplete", capture_incomplete, Area::capture, Owner::user,
     "An output is cut off, or has parts left out", "unknown. A benchmark that stops before its result is no pass",
     "give the whole output of the command that the finding names"},
    {"capture-mismatch", capture_mismatch, Area::capture, Owner::user, "The sources disagree on the machine",
     "warn. No speed then counts as a fault",
     "give the output of one machine at one time, with no GPU hidden by CUDA_VISIBLE_DEVICES or a container; for "
     "several machines use gpupath compare"},
    {"data-unverified", data_unverified, Area::capture, Owner::user, "There are timings, and no check of the bytes",
     "info", "run gpupath check, or add the output of simpleP2P, which compares the bytes"},
    {"route-unknown", route_unknown, Area::capture, Owner::user,
     "Copies are faster than PCIe, and nothing says what they run over; or an RDMA test lacks its port's rate",
     "unknown", "add the output of nvidia-smi topo -m and nvidia-smi nvlink -s"},
    // It looks at all the findings above.
    {"not-measured", not_measured, Area::capture, Owner::user, "The capture shows settings or topology, and no traffic",
     "info; unknown if nothing could be judged",
     "run gpupath check or gpupath read there, or add a benchmark's output"},
    {"node-missing", node_missing, Area::fleet, Owner::administrator,
     "A node that is expected has no readable report, never joins the job, or stops answering", "fault",
     "read the launcher's output for that node (sinfo -R, kubectl describe pod), then run gpupath check there by hand"},
    {"node-unmeasured", node_unmeasured, Area::fleet, Owner::user,
     "A node's report lacks figures: CUDA failed, it was busy, only some GPUs were measured, or it is a topo or health "
     "report among others that are timed",
     "unknown", "remove the cause that the finding names, and run gpupath check there again"},
    {"node-outlier", node_outlier, Area::fleet, Owner::administrator,
     "A node is slower than its group or its own earlier report, is slow with every partner, or has fewer GPUs, links "
     "or active NICs",
     "fault where its hardware must be the cause; else warn",
     "apply the fix of the node's own finding; if it has none, run gpupath check --soak 2min there"},
    {"pair-slow", pair_slow, Area::fleet, Owner::administrator,
     "Two nodes are slow together, or their test fails, and neither is slow with all others",
     "fault under half of the good pairs' rate, and for a failure; warn under 0.85, or for send-receive 0.75",
     "run these pairs again, alone; if they stay slow, check the switch links between them (ibdiagnet, the ports' "
     "counters), the routing, and on RoCE PFC and ECN"},
    {"node-differs", node_differs, Area::fleet, Owner::administrator,
     "A node's settings or remapped rows differ, and it was not found slower", "info",
     "nothing, if it is meant; else give the node the others' value"},
    {"gpu-swapped", gpu_swapped, Area::fleet, Owner::administrator,
     "A host has another card, by UUID or serial number, than in its earlier report", "info",
     "nothing, if the card was replaced or the VM moved; else ask who changed it"},
    {"gpu-listed-twice", gpu_listed_twice, Area::fleet, Owner::user,
     "The reports of two hosts list one card: it was moved, a host was renamed, or a report was copied", "warn",
     "run gpupath check on these hosts again, and delete the report of a host that is gone"},
    {"report-stale", report_stale, Area::fleet, Owner::user,
     "A node's latest report is over a day older than the fleet's newest", "warn",
     "run gpupath check there again, with a new folder for each round; if it just ran, check the nodes' clocks"},
    {"report-unreadable", report_unreadable, Area::fleet, Owner::user, "A file is empty, or is not a whole report",
     "unknown; warn for a saved comparison among the reports",
     "run gpupath check --format json --output FILE on that node again"},
    {"below-baseline", below_baseline, Area::fleet, Owner::repair,
     "With --baseline, a node has fewer GPUs, links or active NICs than the known good one, or a slower path",
     "fault; warn where only latencies, reads or other figures that software sets are slower",
     "apply the fix of the node's own finding; if it has none, run gpupath check --soak 2min"},
    {"baseline-differs", baseline_differs, Area::fleet, Owner::administrator,
     "With --baseline, the driver, a model or a setting is not the known good node's", "warn",
     "give this node the baseline's value, or save a new baseline if the change is meant"},
    {"nothing-to-compare", nothing_to_compare, Area::fleet, Owner::user, "No two reports have the same hardware",
     "unknown", "give the reports of more nodes"},
    {"toolkit-mismatch", nullptr, Area::toolkit, Owner::user,
     "The CUDA toolkit's parts do not suit each other, or this machine's driver, GPU, host compiler or glibc",
     "fault where nothing builds or runs; warn where only PTX is affected",
     "run the command, or use the toolkit or compiler, that the finding names"},
    {"verify-failed", nullptr, Area::toolkit, Owner::user,
     "A tiny program did not compile or link with the flags, or with --verify did not run", "fault",
     "mend what the message names, or choose another install with --prefix"},
};

}  // namespace

std::span<const Rule> catalogue() { return rules; }

const Rule& require_rule(std::string_view id) {
  const std::string_view start = id.substr(0, 80);
  const Rule& nearest =
      *std::ranges::min_element(rules, {}, [&](const Rule& rule) { return edit_distance(start, rule.id); });
  if (nearest.id == id) return nearest;
  throw Failure(Exit::usage,
                fmt::format("no finding has the id '{}'; the nearest is {}, and `gpupath findings` lists all", start,
                            nearest.id));
}

}  // namespace gpupath::judge
