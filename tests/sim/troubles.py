"""Nodes as a cluster's scripts may find them."""

import shlex

from sim import machines
from sim.hardware import Machine


def healthy(count=4):
    return machines.nvswitch(count)


def without_gpus():
    machine = Machine()
    machine.root_bus()
    machine.add("nvme", machine.add("root"))
    machine.files["lib/libnvidia-ml.so.1"] = machine.files["lib/libcuda.so.1"] = ""
    return machine


def lost_gpu(count=4):
    machine = healthy(count)
    machine.gpus[1].settings["handle_error"] = 15
    return machine


def hung_driver():
    machine = healthy()
    machine.settings["nvml_fault"] = "hang"
    return machine


def no_driver():
    machine = healthy()
    for gpu in machine.gpus:
        gpu.device.driver = ""
    machine.files["lib/libnvidia-ml.so.1"] = machine.files["lib/libcuda.so.1"] = ""
    return machine


def numbered(machine, number):
    """Gives it cards of its own, and its place in the simulated network."""
    machine.settings["node"] = number
    for index, gpu in enumerate(machine.gpus):
        gpu.settings["uuid"] = machine.uuid(16 * number + index)
    return machine


def exports(environment):
    return "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in environment.items())
