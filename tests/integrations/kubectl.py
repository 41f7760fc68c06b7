"""Stands in for kubectl, as far as kubernetes/accept uses it. A Job's command runs here, as soon as it is made.

$CLUSTER/nodes.json has each node's answer to `get node`, and the environment of its pods, or null where none starts.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

CLUSTER = Path(os.environ["CLUSTER"])
NODES = json.loads((CLUSTER / "nodes.json").read_text())
SHIPPED = Path(__file__).resolve().parents[2] / "integrations"


def create(job):
    name, pod = job["metadata"]["name"], job["spec"]["template"]["spec"]
    (term,) = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    (node,) = term["matchFields"][0]["values"]
    (CLUSTER / f"{node}.job").write_text(json.dumps(job))
    (container,) = pod["containers"]
    if NODES[node]["environment"] is None:
        return
    environment = {entry["name"]: entry.get("value", node) for entry in container["env"]} | NODES[node]["environment"]
    program = SHIPPED / Path(container["command"][0]).relative_to("/usr/share/gpupath/integrations")
    with (CLUSTER / f"{name}.log").open("w") as log:
        print("a banner of the runtime", file=log, flush=True)
        subprocess.run([program, *container["args"]], env=environment, stdout=log, stderr=log)


match [word for word in sys.argv[1:] if not word.startswith("--")]:
    case ["get", "node", node, _]:
        print(NODES[node]["facts"] if node in NODES else sys.exit(f'nodes "{node}" not found'), end="")
    case ["create", "-"]:
        create(yaml.safe_load(sys.stdin))
    case ["get", "jobs", _, _]:
        for log in CLUSTER.glob("*.log"):
            print(log.stem, 1)
    case ["logs", job]:
        print((CLUSTER / f"{job.removeprefix('job/')}.log").read_text(), end="")
    case words:
        sys.exit(f"not expected: {words}")
