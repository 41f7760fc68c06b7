"""Debian's Slurm, run on the hosts of namespaces.py."""

import shlex
import subprocess
import time
from contextlib import contextmanager

from sim.namespaces import HEAD

SETTINGS = """ClusterName=test
SlurmctldHost={head}
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdPidFile={folder}/%n/slurmd.pid
SlurmdLogFile={folder}/%n/slurmd.log
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/%n
{shape}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Slurm:
    def __init__(self, hosts):
        self.hosts = hosts
        self.file = hosts.folder / "slurm.conf"

    def command(self, *words, host=HEAD):
        return self.hosts.on(host, "env", f"SLURM_CONF={self.file}", *words)

    def run(self, *words, **how):
        return subprocess.run(self.command(*map(shlex.quote, map(str, words))), capture_output=True, text=True, **how)

    def srun(self, each=1):
        """The start of a command that runs so many processes on every node."""
        shape = ["-N", len(self.hosts.nodes), f"--ntasks-per-node={each}"]
        return self.command("srun", *shape, "--mpi=pmix", "--wait=3", "env", *self.hosts.mpi_settings())

    def wait_until_idle(self):
        deadline = time.monotonic() + 60
        ask = self.command("sinfo", "--noheader", "--format=%T")
        while (state := subprocess.run(ask, capture_output=True, text=True)).stdout.split() != ["idle"]:
            assert time.monotonic() < deadline, state
            time.sleep(0.2)


def with_gpus(hosts, gpus):
    """The settings of nodes that have so many GPUs each. Slurm asks no more of a GPU than a device file."""
    lines, files = ["SelectType=select/cons_tres", "GresTypes=gpu"], []
    for index in range(max(gpus.values())):
        (hosts.folder / f"nvidia{index}").symlink_to("/dev/null")
    for node, count in gpus.items():
        lines.append(f"NodeName={node} CPUs=8" + (f" Gres=gpu:sim:{count}" if count else ""))
        for index in range(count):
            files.append(f"NodeName={node} Name=gpu Type=sim File={hosts.folder}/nvidia{index}\n")
    (hosts.folder / "gres.conf").write_text("".join(files))
    return lines


@contextmanager
def slurm(hosts, gpus=None, settings=()):
    made = Slurm(hosts)
    plain = ["SelectType=select/linear", f"NodeName={','.join(hosts.nodes)} CPUs=8"]
    shape = "\n".join([*settings, *(with_gpus(hosts, gpus) if gpus else plain)])
    made.file.write_text(SETTINGS.format(head=HEAD, folder=hosts.folder, shape=shape))
    # No cgroup is used, and this plug-in starts without any.
    (hosts.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    daemons = []
    try:
        for host in (HEAD, *hosts.nodes):
            (hosts.folder / host).mkdir()
            command = made.command("slurmctld" if host == HEAD else "slurmd", "-D", host=host)
            daemons.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        made.wait_until_idle()
        yield made
    finally:
        for daemon in daemons:
            daemon.kill()
            daemon.wait()
