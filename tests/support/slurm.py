"""A real one-node SLURM with two fake GPUs, in a network namespace that has loopback alone. Needs root."""

import os
import shutil
import socket
import stat
import subprocess
import time
from contextlib import ExitStack, contextmanager

from tests.support.studies import ENVIRONMENT

SETTINGS = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MinJobAge=3600
KillWait=2
MpiDefault=none
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000 Gres=gpu:2
PartitionName=fallback Nodes={host} Default=YES
PartitionName=short Nodes={host}
PartitionName=accelerated Nodes={host}
"""


class Cluster:
    def __init__(self, folder, namespace):
        self.prefix = ["nsenter", f"--net=/proc/{namespace}/ns/net"]
        self.environment = ENVIRONMENT | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{folder}/bin:{ENVIRONMENT['PATH']}:/usr/sbin",
        }

    def start(self, *command, **options):
        return subprocess.Popen([*self.prefix, *command], env=self.environment, **options)

    def ask(self, *command):
        return subprocess.run(
            [*self.prefix, *command], env=self.environment, capture_output=True, text=True
        ).stdout


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return found


@contextmanager
def one_node_cluster(folder):
    (folder / "slurm.conf").write_text(
        SETTINGS.format(host=socket.gethostname().split(".")[0], folder=folder)
    )
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
    for number in range(2):
        os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    for name in ("state", "spool", "bin"):
        (folder / name).mkdir()
    # The job-step plugin drops SLURM_CONF before it calls srun.
    (folder / "bin/srun").write_text(
        f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun")} "$@"\n'
    )
    (folder / "bin/srun").chmod(0o755)
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    with ExitStack() as stack, (folder / "daemons.log").open("w") as log:

        def keep(process):
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        script = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo && exec sleep infinity"
        holder = keep(subprocess.Popen(["unshare", "--net", "sh", "-c", script], stdout=subprocess.PIPE))
        assert holder.stdout.readline()
        cluster = Cluster(folder, holder.pid)
        files = [
            f"--{option}={folder}/munge.{name}"
            for option, name in (
                ("socket", "socket"),
                ("key-file", "key"),
                ("pid-file", "pid"),
                ("seed-file", "seed"),
            )
        ]
        keep(cluster.start("munged", "--foreground", "--force", *files, stderr=log))
        wait_for((folder / "munge.socket").exists, 10)
        for daemon in ("slurmctld", "slurmd"):
            keep(cluster.start(daemon, "-D", stdout=log, stderr=log))
        stack.callback(cluster.ask, "scancel", "--me")
        wait_for(lambda: "idle" in cluster.ask("sinfo"), 60)
        yield cluster
