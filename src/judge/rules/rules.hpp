#pragma once
// The checks of judge/catalogue.cpp, each named for its id, by the file that holds it.

#include "model/report.hpp"

namespace gpupath::judge {

using Check = Findings(const Report&);

// bandwidth.cpp
Check bandwidth_low;
// ../losses/
Check pageable_copies, small_copies, copies_slow, file_read_slow, gpu_starved, rank_late;
// capture.cpp
Check capture_incomplete, file_skipped, capture_mismatch, data_unverified, route_unknown, not_measured;
// collective.cpp
Check collective_slow, collective_dip, allreduce_corrupt, allreduce_slow, allreduce_dip, allreduce_below_best,
    allreduce_not_judged, run_invalid;
// fleet.cpp
Check node_missing, node_unmeasured, report_stale, report_unreadable, nothing_to_compare, gpu_swapped, gpu_listed_twice;
// gpu.cpp
Check gpu_missing, driver_mismatch, gpu_busy, fabric_not_ready, topology_hidden;
// health.cpp
Check gpu_memory_errors, gpu_needs_reset, gpu_throttled, pcie_errors, nvlink_errors;
// xid.cpp
Check gpu_xid;
// isolation.cpp
Check acs_redirect, iommu_translating;
// job_needs.cpp
Check rdma_unavailable, memlock_too_low, shm_too_small;
// nvlink.cpp
Check nvlink_degraded;
// outliers.cpp
Check node_outlier, node_differs, below_baseline, baseline_differs;
// pair_tests.cpp
Check pair_slow;
// pcie.cpp
Check pcie_link_degraded;
// peers.cpp
Check p2p_unavailable, p2p_corrupt, copy_corrupt, p2p_slower_than_staged, p2p_latency_high;
// port_errors.cpp
Check rdma_errors;
// ports.cpp
Check nic_down, nic_degraded;
// probes.cpp
Check probe_timeout, deadline_reached, probe_crashed, out_of_memory, probe_failed;
// soak.cpp
Check rate_falling;
// storage.cpp
Check read_corrupt, gds_io_errors, gds_required, gds_path_unknown, cufile_bypassed, trace_blind, storage_not_measured,
    gds_compat_fallback, cufile_register_failed, gds_unavailable, gds_distant_drive;
// transports.cpp
Check nccl_socket_fallback, nccl_no_gdr, nccl_shm_fallback, nccl_warning;

/// What the nodes' own reports found, under their own ids, each with the nodes that share it.
Findings findings_of_nodes(const Fleet& fleet);

inline constexpr std::string_view socket_causes =
    "check the likely causes in this order: the fabric's NCCL plugin (libfabric, EFA, Slingshot) is not on "
    "LD_LIBRARY_PATH, the container lacks /dev/infiniband or libibverbs, the nodes have no RDMA NIC";

}  // namespace gpupath::judge
