"""Writes a made-up machine's /sys and /proc, for hwloc and gpupath to read through HWLOC_FSROOT."""

import struct
import time

from sim import network

SPEED = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0"}
BRIDGE = (0x060400, 0x1000, 0xC010)
IDENTITY = {"gpu": (0x030200, 0x10DE, 0x20B0), "nic": (0x020700, 0x15B3, 0x101B), "nvme": (0x010802, 0x144D, 0xA80A)}
CORES_PER_NODE = 4


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())


def cores(node):
    return range(node * CORES_PER_NODE, (node + 1) * CORES_PER_NODE)


def mask(numbers):
    return f"{sum(1 << n for n in numbers):08x}"


def write_cpus(root, machine):
    system = root / "sys/devices/system"
    count = machine.numa_nodes * CORES_PER_NODE
    write(system / "cpu/online", f"0-{count - 1}")
    write(system / "node/online", f"0-{machine.numa_nodes - 1}")
    for node in range(machine.numa_nodes):
        write(system / f"node/node{node}/cpumap", mask(cores(node)))
        write(system / f"node/node{node}/cpulist", f"{cores(node)[0]}-{cores(node)[-1]}")
        write(system / f"node/node{node}/meminfo", f"Node {node} MemTotal: {64 << 20} kB")
        for core in cores(node):
            topology = system / f"cpu/cpu{core}/topology"
            write(topology / "physical_package_id", node)
            write(topology / "core_id", core)
            write(topology / "package_cpus", mask(cores(node)))
            write(topology / "core_cpus", mask([core]))
    flags = "fpu hypervisor" if machine.virtual else "fpu"
    write(
        root / "proc/cpuinfo",
        "".join(f"processor\t: {n}\nmodel name\t: Simulated CPU\nflags\t\t: {flags}\n\n" for n in range(count)),
    )


def identity(device):
    code, vendor, model = IDENTITY.get(device.kind, BRIDGE)
    ethernet = device.port and device.port.link_layer != "InfiniBand"
    return 0x020000 if ethernet else code, device.vendor or vendor, device.model or model


def config_space(machine, device):
    code, vendor, model = identity(device)
    config = bytearray(4096)
    struct.pack_into("<HHxxxxI", config, 0, vendor, model, code << 8)
    if device.secondary:
        last = max(d.secondary for d in machine.devices if device in d.lineage())
        config[0x0E] = 1
        config[0x18:0x1B] = bytes([int(device.address[5:7], 16), device.secondary, last])
        # AER, then ACS with source validation always on.
        struct.pack_into("<I", config, 0x100, 0x0001 | 0x148 << 20)
        struct.pack_into("<IHH", config, 0x148, 0x000D, 0x1F, 0x1D if device.acs_redirect else 0x01)
    return bytes(config if machine.as_root else config[:64])


def write_device(root, machine, device):
    folder = root / "sys/bus/pci/devices" / device.address
    code, vendor, model = identity(device)
    emulated = machine.virtual and not machine.real_links
    files = {
        "class": f"0x{code:06x}",
        "vendor": f"0x{vendor:04x}",
        "device": f"0x{model:04x}",
        "config": config_space(machine, device),
        "local_cpus": mask(cores(device.numa_node)),
        # A GPU at rest drops to the first generation.
        "current_link_speed": f"{SPEED[1 if emulated or device.kind == 'gpu' else device.generation]} GT/s PCIe",
        "current_link_width": 1 if emulated else device.width,
        "max_link_speed": f"{SPEED[1 if emulated else device.best[0]]} GT/s PCIe",
        "max_link_width": 1 if emulated else device.best[1],
    }
    number = [d for d in machine.devices if d.kind == device.kind].index(device)
    if device.port:
        files.update(network.port_files(device.port, number))
    if device.kind == "nvme":
        files[f"nvme/nvme{number}/model"] = "Simulated drive"
    if machine.iommu:
        files["iommu_group/type"] = machine.iommu
    for name, content in {**files, **device.files}.items():
        write(folder / name, content)
    if device.driver:
        (folder / "driver").symlink_to(f"../../drivers/{device.driver}")


def write_tree(root, machine):
    (root / "sys/kernel/iommu_groups").mkdir(parents=True)
    write_cpus(root, machine)
    write(root / "proc/modules", "")
    for name, content in network.system_files(machine).items():
        write(root / name, content)
    if machine.log is not None:
        records = (f"4,{n},{int((time.monotonic() - age) * 1e6)},-;{text}" for n, (age, text) in enumerate(machine.log))
        write(root / "dev/kmsg", "\n".join(records))
    for path, target in machine.links.items():
        (root / path).symlink_to(target)
    for path, content in machine.files.items():
        write(root / path, content)
    for device in machine.devices:
        write_device(root, machine, device)
