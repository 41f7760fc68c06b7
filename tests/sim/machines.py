"""Healthy made-up machines. A test takes one and breaks it."""

from sim.hardware import SWITCH, Machine


def switched(name, groups, gpus_per_switch, generation=4, numa_nodes=2):
    """PCIe switches spread over the sockets, each with GPUs, a NIC and a drive."""
    machine = Machine(numa_nodes)
    for group in range(groups):
        machine.root_bus(group * numa_nodes // groups)
        switch = machine.add("upstream", machine.add("root", None, generation), generation)
        for _ in range(gpus_per_switch):
            machine.add_gpu(machine.add("downstream", switch, generation), name, generation)
        machine.add("nic", machine.add("downstream", switch, generation), generation)
        machine.add("nvme", machine.add("downstream", switch, generation, 4), generation, 4)
    return machine


def on_root_ports(name, count, numa_nodes=1):
    machine = Machine(numa_nodes)
    for index in range(count):
        if index * numa_nodes % count == 0:
            machine.root_bus(index * numa_nodes // count)
        machine.add_gpu(machine.add("root"), name)
    return machine


def one_gpu():
    return on_root_ports("NVIDIA A100 80GB PCIe", 1)


def nvswitch(count=8):
    machine = switched("NVIDIA H100 80GB HBM3", count // 2, 2, generation=5, numa_nodes=min(2, count // 2))
    for gpu in machine.gpus:
        gpu.nvlinks = [SWITCH] * 18
        gpu.settings["fabric"] = 3
    return machine


def cube_mesh():
    machine = switched("Tesla V100-SXM2-16GB", 4, 2, generation=3)
    machine.peer_access = False
    for a, b in ((0, 1), (0, 2), (1, 3), (2, 6), (3, 7), (4, 5), (4, 6), (5, 7)):
        machine.bridge(a, b, 1)
    for a, b in ((0, 3), (0, 4), (1, 2), (1, 5), (2, 3), (4, 7), (5, 6), (6, 7)):
        machine.bridge(a, b, 2)
    return machine


def bridged_pairs(count=4):
    """Cards that leave six of their links down by design. An odd one out has no bridge."""
    machine = on_root_ports("NVIDIA H100 PCIe", count)
    for first in range(0, count - 1, 2):
        machine.bridge(first, first + 1, 12)
    for gpu in machine.gpus:
        gpu.nvlinks += [None] * (18 - len(gpu.nvlinks))
    return machine


def two_sockets():
    return switched("NVIDIA L40S", 2, 2)


def geforce(count=2):
    machine = on_root_ports("NVIDIA GeForce RTX 4090", count)
    machine.peer_access = False
    return machine


def flat_vm(count=4):
    machine = Machine(virtual=True)
    machine.iommu = "DMA"
    machine.root_bus()
    for _ in range(count):
        machine.add_gpu(None, "NVIDIA L40S")
    return machine


def sixteen_gpus():
    """Without NVSwitch, so that a GPU cannot have all its peers enabled at once."""
    return switched("NVIDIA T4", 4, 4, generation=3)


def cuda_order_differs():
    machine = bridged_pairs()
    for gpu, rank in zip(machine.gpus, (2, 0, 3, 1), strict=True):
        gpu.settings["cuda_rank"] = rank
    return machine


def grace_hopper():
    machine = on_root_ports("NVIDIA GH200 480GB", 1)
    machine.gpus[0].device.width = 1
    machine.gpus[0].settings.update(c2c_links=10, host={"rate": 370e9, "latency": 0.6e-6})
    return machine


def aws_p5(count=2):
    """A VM that shows its real switches, whose Gen4 ×8 uplinks hold back Gen5 ×16 GPUs."""
    machine = nvswitch(count)
    machine.virtual = machine.real_links = True
    for device in machine.devices:
        if device.kind == "upstream":
            device.generation, device.width = device.best = (4, 8)
    return machine


def part_of_a_board(name, count, links_up, links):
    """A VM that is given some of a board's GPUs, and some of its NVSwitches."""
    machine = flat_vm(count)
    for gpu in machine.gpus:
        gpu.name = f"{name} (simulated)"
        gpu.nvlinks = [SWITCH] * links_up + [None] * (links - links_up)
    return machine


def grace_blackwell():
    machine = on_root_ports("NVIDIA GB200", 4, numa_nodes=2)
    machine.iommu = "DMA"
    for gpu in machine.gpus:
        gpu.device.width = 1
        gpu.nvlinks = [SWITCH] * 18
        gpu.settings.update(c2c_links=5, fabric=3, fabric_mask=0x1AA, host={"rate": 190e9, "latency": 0.6e-6})
    return machine


def wsl2():
    machine = flat_vm(1)
    machine.gpus[0].name = "NVIDIA GeForce RTX 4090 (simulated)"
    machine.files["proc/sys/kernel/osrelease"] = "6.6.87.2-microsoft-standard-WSL2"
    machine.settings["gpu_takes_host_pointers"] = False
    return machine
