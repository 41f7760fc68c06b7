// All reports here are made up.
#include <gtest/gtest.h>

#include <algorithm>

#include "base/units.hpp"
#include "judge/judge.hpp"

namespace gpupath {
namespace {

Report ready(const char* command = "topo") {
  Report report{.run = {.command = command}, .machine = {.gpus = {Gpu{}}}};
  report.storage =
      Storage{.volume = Volume{.path = "/data",
                               .file_system = "ext4",
                               .mount_options = "rw,data=ordered",
                               .device = "nvme0n1",
                               .kind = BlockKind::nvme,
                               .drives = {{.name = "nvme0n1", .kind = BlockKind::nvme}},
                               .udev_record = true,
                               .direct_io = true},
              .cufile = CuFileState{.version = "1.15", .nvidia_fs = true, .drivers = {{"NVMe", true}, {"NFS", false}}}};
  return report;
}

Report with_read(Requests requests, bool require_gds = false) {
  Report report = ready("read");
  report.storage->options = ReadOptions{.compat_mode = "off", .require_gds = require_gds};
  report.measurements = {{.kind = Kind::read,
                          .from = "/data/file",
                          .to = "gpu0",
                          .method = method::cufile,
                          .bytes = GiB,
                          .bytes_per_second = 5e9,
                          .verified = true,
                          .requests = requests}};
  return report;
}

using Ids = std::vector<std::string>;

Ids ids(Report report) {
  judge::judge(report);
  Ids found;
  for (const auto& finding : report.findings) found.push_back(finding.id);
  return found;
}

Verdict verdict(Report report) {
  judge::judge(report);
  return report.verdict;
}

TEST(StorageRules, AReadyVolumeAndAnUnknownOneGiveNoFinding) {
  EXPECT_EQ(ids(ready()), Ids{});
  Report hidden = ready();
  hidden.storage = Storage{.volume = Volume{}, .cufile = CuFileState{}};
  EXPECT_EQ(ids(hidden), Ids{});
}

TEST(StorageRules, EachObstacleIsOneFinding) {
  const std::vector<void (*)(Volume&, CuFileState&)> faults{
      [](Volume& volume, CuFileState&) { volume.file_system = "zfs"; },
      [](Volume& volume, CuFileState&) { volume.mount_options = "rw,data=writeback"; },
      [](Volume& volume, CuFileState&) { volume.kind = BlockKind::device_mapper; },
      [](Volume& volume, CuFileState&) { volume.udev_record = false; },
      [](Volume& volume, CuFileState&) { volume.direct_io = false; },
      [](Volume& volume, CuFileState&) { volume.attributes = {"encrypted"}; },
      [](Volume& volume, CuFileState&) { volume.drives[0].protection_metadata = true; },
      [](Volume& volume, CuFileState&) { volume.drives[0].kind = BlockKind::virtio; },
      [](Volume&, CuFileState& cufile) { cufile = {.nvidia_fs = false}; },
      [](Volume&, CuFileState& cufile) { cufile.drivers = {{"NVMe", false}, {"NFS", true}}; },
      [](Volume&, CuFileState& cufile) { cufile.compat_forced = true; },
      [](Volume&, CuFileState& cufile) { cufile.unsupported_gpus = {"too old"}; },
      [](Volume&, CuFileState& cufile) { cufile.open_error = "bad JSON"; },
      [](Volume&, CuFileState& cufile) { cufile.version = Unknown{Why::not_present, "no such file"}; },
  };
  for (std::size_t i = 0; i < faults.size(); ++i) {
    Report report = ready();
    faults[i](*report.storage->volume, *report.storage->cufile);
    EXPECT_EQ(ids(report), Ids{"gds-unavailable"}) << "fault " << i;
  }
}

TEST(StorageRules, P2pdmaServesRaidAndMultipathOnlyOnSomePlatforms) {
  Report report = ready();
  report.storage->cufile = {.nvidia_fs = false, .p2pdma_enabled = true};
  report.storage->volume->kind = BlockKind::raid0;
  for (const auto& [kernel, served] : {std::pair{"6.8.0-45-generic", false}, {"7.0.9", false}, {"7.1-rc2", true}}) {
    report.machine.kernel = kernel;
    EXPECT_EQ(ids(report).empty(), served) << kernel;
  }
  report.machine.kernel = "6.8.0";
  report.machine.gpus[0].c2c = true;
  report.storage->volume->drives[0].multipath = true;
  EXPECT_EQ(ids(report), Ids{});
  report.storage->volume = Volume{.file_system = "lustre"};
  EXPECT_EQ(ids(report), Ids{"gds-unavailable"});
}

TEST(StorageRules, MirrorsAndPanFsGoByCuFilesVersion) {
  for (const auto& [version, served] : {std::pair{"1.9", false}, {"1.18.1", false}, {"1.19", true}}) {
    Report mirror = ready();
    mirror.storage->cufile = {.version = version, .nvidia_fs = true};
    Report panfs = mirror;
    panfs.storage->volume = Volume{.file_system = "panfs"};
    mirror.storage->volume->kind = BlockKind::raid;
    mirror.storage->volume->raid_level = 10;
    EXPECT_EQ(std::pair(ids(mirror).empty(), ids(panfs).empty()), std::pair(served, served)) << version;
    mirror.storage->volume->raid_level = 5;
    EXPECT_EQ(ids(mirror), Ids{"gds-unavailable"});
  }
}

TEST(StorageRules, P2pdmaAndUserSpaceRdmaNeedNoModule) {
  Report p2pdma = ready();
  p2pdma.storage->cufile = {.nvidia_fs = false, .p2pdma_enabled = true, .drivers = {{"NVMe P2PDMA", true}}};
  EXPECT_EQ(ids(p2pdma), Ids{});
  p2pdma.storage->volume->drives[0].multipath = true;
  EXPECT_EQ(ids(p2pdma), Ids{"gds-unavailable"});

  Report weka = ready();
  weka.storage = Storage{.volume = Volume{.file_system = "wekafs"}, .cufile = CuFileState{.nvidia_fs = false}};
  EXPECT_EQ(ids(weka), Ids{});
}

TEST(StorageRules, AllowedCompatModeIsNotAFallback) {
  Report report = ready("explain");
  report.storage->cufile->compat_allowed = true;
  EXPECT_EQ(ids(report), Ids{});
  report.storage->cufile->compat_running = true;
  EXPECT_EQ(ids(report), Ids{"gds-compat-fallback"});
}

TEST(StorageRules, ARefusedFileGetsTheFixForItsCause) {
  Report report = ready("explain");
  report.storage->cufile->register_errors = {"udev property not found: ID_FS_USAGE vda"};
  judge::judge(report);
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(report.findings[0].id, "cufile-register-failed");
  EXPECT_NE(report.findings[0].fix.find("/run/udev"), std::string::npos);
}

TEST(StorageRules, CountsOutrankSettings) {
  Report report = with_read({.nvfs = 256});
  report.storage->volume->udev_record = false;
  EXPECT_EQ(ids(report), Ids{});
  EXPECT_EQ(ids(with_read({.nvfs = 255, .cufile_posix = 1})), Ids{"gds-compat-fallback"});
}

TEST(StorageRules, RequiringGds) {
  EXPECT_EQ(verdict(with_read({.nvfs = 200, .p2pdma = 56}, true)), Verdict::pass);
  EXPECT_EQ(verdict(with_read({.nvfs = 255, .own_posix = 1}, true)), Verdict::fault);
  EXPECT_EQ(verdict(with_read({.unknown = 256}, true)), Verdict::unknown);
  EXPECT_EQ(verdict(with_read({.unknown = 256}, false)), Verdict::pass);
}

TEST(StorageRules, WrongBytesAreAFaultAndNeverWin) {
  Report report = with_read({.nvfs = 256});
  report.storage->options->compare = true;
  report.measurements.push_back(report.measurements[0]);
  report.measurements[1].method = method::mmap;
  report.measurements[1].bytes_per_second = 50e9;
  report.measurements[1].verified = false;
  EXPECT_EQ(ids(report), Ids{"read-corrupt"});
  judge::judge(report);
  EXPECT_EQ(report.storage->fastest_warm, method::cufile);
}

TEST(StorageRules, NamesTheLimitingHop) {
  const auto hop = [](const char* how, double rate) {
    Report report = with_read({.own_posix = 256});
    report.machine.gpus = {{.pcie = {.generation = 1, .width = 16, .device_generation = 5, .slot_generation = 4}}};
    report.measurements[0].method = how;
    report.measurements[0].bytes_per_second = rate;
    judge::judge(report);
    return report.storage->limiting_hop.value_or("");
  };
  EXPECT_EQ(hop(method::buffered, 25e9), "gpu0's PCIe 4 ×16 link");
  EXPECT_EQ(hop(method::buffered, 9e9), "the CPU, copying out of the page cache");
  EXPECT_EQ(hop(method::direct, 3e9), "the drive (nvme0n1)");
}

}  // namespace
}  // namespace gpupath
