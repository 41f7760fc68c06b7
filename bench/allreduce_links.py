#!/usr/bin/env python3
"""Ring against parameter server over links of a known rate: MPI ranks in network namespaces, shaped at both ends.

Needs root, iproute2 and Open MPI. Everything, mpirun included, runs in namespaces that this script makes and removes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

TOLERANCE = 0.15
SUBNET = "10.77.0"


def inside(namespace: str, *command: str) -> None:
    subprocess.run(["ip", "netns", "exec", namespace, *command], check=True)


def attach(switch: str, node: str, number: int, megabits: int) -> None:
    port = f"port{number}"
    inside(switch, *f"ip link add {port} mtu 9000 type veth peer name wire mtu 9000 netns {node}".split())
    inside(switch, *f"ip link set {port} master fabric up".split())
    inside(node, *f"ip address add {SUBNET}.{number}/24 dev wire".split())
    for device in ("lo", "wire"):
        inside(node, "ip", "link", "set", device, "up")
    inside(node, *f"ip route replace {SUBNET}.0/24 dev wire congctl cubic".split())
    # Shaping only the senders would let the server receive from all of them at once.
    for namespace, device in ((node, "wire"), (switch, port)):
        inside(namespace, *f"tc qdisc add dev {device} root tbf rate {megabits}mbit burst 128kb latency 400ms".split())


@contextmanager
def network(ranks: int, megabits: int) -> Iterator[tuple[str, list[str]]]:
    """Gives the namespace of the switch, and those of the nodes."""
    switch, *nodes = names = [f"gpupath-{os.getpid()}-{number}" for number in range(ranks + 1)]
    with ExitStack() as cleanup:
        for name in names:
            subprocess.run(["ip", "netns", "add", name], check=True)
            cleanup.callback(subprocess.run, ["ip", "netns", "delete", name])
        inside(switch, "ip", "link", "add", "fabric", "mtu", "9000", "type", "bridge")
        inside(switch, "ip", "address", "add", f"{SUBNET}.254/24", "dev", "fabric")
        for device in ("lo", "fabric"):
            inside(switch, "ip", "link", "set", device, "up")
        for number, node in enumerate(nodes, start=1):
            attach(switch, node, number, megabits)
        yield switch, nodes


def measure(gpupath: Path, ranks: int, size: int, megabits: int) -> list[dict[str, Any]]:
    with network(ranks, megabits) as (switch, nodes), tempfile.TemporaryDirectory() as folder:
        # It stands in for ssh, and starts each daemon in its namespace under that name.
        agent = Path(folder, "enter")
        agent.write_text(
            '#!/bin/sh\nnode=$1; shift\nexec ip netns exec "$node" unshare --uts sh -c "hostname $node; $*"\n'
        )
        agent.chmod(0o700)
        settings = {
            "plm_rsh_agent": str(agent),
            "plm_rsh_no_tree_spawn": "1",
            "pml": "ob1",
            "btl": "tcp,self",
            "btl_tcp_if_include": f"{SUBNET}.0/24",
            "oob_tcp_if_include": f"{SUBNET}.0/24",
            "mpi_yield_when_idle": "1",
        }
        command = ["ip", "netns", "exec", switch, "mpirun", "--allow-run-as-root", "--bind-to", "none"]
        command += [word for name, value in settings.items() for word in ("--mca", name, value)]
        command += ["--host", ",".join(nodes), str(gpupath), "allreduce", "--host", "--size", str(size)]
        done = subprocess.run([*command, "--format", "json"], stdout=subprocess.PIPE, timeout=600)
    measurements: list[dict[str, Any]] = json.loads(done.stdout)["measurements"]
    return measurements


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpupath", type=Path)
    parser.add_argument("--ranks", type=int, default=5)
    parser.add_argument("--megabytes", type=int, default=8, help="rounded down so that the ranks divide it")
    parser.add_argument("--megabits", type=int, default=200, help="each link's rate a second, one way")
    options = parser.parse_args()
    ranks = options.ranks
    size = options.megabytes * 10**6 // (4 * ranks) * (4 * ranks)
    whole = 2 * (ranks - 1) * size
    busiest = {"ring": whole // ranks, "parameter-server": whole}
    sent = {"ring": [whole // ranks] * ranks, "parameter-server": [whole // 2] + [size] * (ranks - 1)}

    met = []
    for measurement in measure(options.gpupath.resolve(), ranks, size, options.megabits):
        method, seconds = measurement["method"], measurement["seconds"]["median"]
        formula = busiest[method] / (options.megabits * 1e6 / 8)
        exact = measurement["bytes_sent"] == sent[method]
        met.append(abs(seconds / formula - 1) <= TOLERANCE and exact and measurement["verified"])
        print(
            f"{method:17} {seconds:.3f} s, {seconds / formula:.3f} of the formula's {formula:.3f} s; "
            f"bytes sent {'exact' if exact else 'WRONG'}: {'met' if met[-1] else 'MISSED'}"
        )
    return 0 if met == [True, True] else 1


if __name__ == "__main__":
    sys.exit(main())
