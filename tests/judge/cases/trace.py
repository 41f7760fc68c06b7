from judge.cases import case, node, report

GB = 10**9
SITE = [{"place": "train.py:12", "share": 1}]


def traced(machine=None, host="node-a", **rows):
    seen = {"host": host, "seconds": 10, "cores": 16, "gpus_watched": True, **rows}
    return report("trace", machine, storage={"traced": {"observed": True}}, traces=[seen])


def copies(seconds, waited=None, memory="pageable", size=20 * GB, **more):
    """On PCIe 4, 20 GB take 0.8 s."""
    times = {"seconds": seconds, "waited_seconds": seconds if waited is None else waited}
    return {"from": "host", "to": "gpu0", "memory": memory, "count": 200, "bytes": size, "sites": SITE, **times, **more}


def reads(seconds, drive=None, cold=False, **more):
    """Of 8 GB."""
    sizes = {"bytes": 8 * GB, "drive_bytes": 8 * GB * cold, "requests": 100, "drive_bytes_per_second": drive}
    times = {"seconds": seconds, "waited_seconds": seconds, "threads": 1}
    return {
        "file": "/models/big/model.safetensors",
        "files": 1,
        "into_gpu": True,
        "sites": SITE,
        **sizes,
        **times,
        **more,
    }


def idle(seconds, **more):
    return {"process": "python3[7]", "seconds": seconds, "gaps": 100, "working_seconds": 9, "sites": SITE, **more}


def series(rank, seconds, ranks=2, first=0, stretch=8, stretches=16, rate=20e9, **more):
    """All-reduces of 256 MB, of which each takes `seconds`."""
    count = stretch * stretches
    size = {"count": count, "bytes": count << 28, "seconds": count * seconds, "quick_bytes_per_second": rate}
    parts = {"stretch": stretch, "first_stretch": first, "counts": [stretch] * stretches}
    parts["seconds"] = [stretch * seconds] * stretches
    own = {"process": f"python3[{7 + rank}]", "communicator": "0xabc", "rank": rank, "ranks": ranks, "nodes": 1}
    return {**own, "operation": "all_reduce", "sizes": [size], **parts, **more}


def pinned_on(numa_node):
    return traced(node({"numa_node": 0}), copies=[copies(8.6, memory="pinned", size=200 * GB, numa_node=numa_node)])


case("pageable-copies", *(traced(copies=[row]) for row in (copies(5), copies(5, waited=0.1), copies(0.9))))
case("small-copies", *(traced(copies=[copies(2, waited, size=800, small=True)]) for waited in (2, 0.1)))
case("copies-slow", *(traced(copies=[copies(seconds, memory="pinned")]) for seconds in (4, 0.8)))
case("copies-slow", *(pinned_on(numa_node) for numa_node in (1, 0, None)))
case("file-read-slow", *(traced(reads=[reads(seconds)]) for seconds in (3, 0.3)))
case("file-read-slow", *(traced(reads=[reads(8, drive, cold=True)]) for drive in (5e9, 1.2e9, None)))
case("gpu-starved", *(traced(idle=[idle(seconds)]) for seconds in (4, 0.3)))
case("rank-late", *(traced(series=[series(0, 0.05), *other]) for other in ([series(1, 0.014)], [series(1, 0.048)], [])))
case(
    "allreduce-slow",
    *(
        traced(series=[series(rank, (1 << 28) / rate, rate=rate) for rank in ranks])
        for rate, ranks in ((0.5e9, (0, 1)), (20e9, (0, 1)), (0.5e9, (0,)))
    ),
)
