"""Real units' output, which is not ours to ship, read as its index says."""

from fnmatch import fnmatch

import pytest

from cluster.validation.explain import explain
from tests.support.harness import ROOT

SAMPLES = ROOT.parent / "shared" / "samples"
# Every other sample passes. The first pattern that fits counts.
ALARMS = {
    "dmesg/boot-without*": ("warn", "switched off"),
    "dmesg/hot*": ("warn", "while the node ran"),
    "dmesg/nvrm*": ("fail", "out of memory"),
    "engines/*absent*": ("fail", "could not reach its RPC worker"),
    "engines/*killed*": ("fail", "died or went away"),
    "engines/*crash-rank1*": ("fail", "--enforce-eager"),
    "engines/*crash*": ("fail", "ngine"),
    "engines/vllm*wrong*": ("fail", "does not exist"),
    "ethtool/*no-cable*": ("warn", "no cable"),
    "ethtool/*partner*": ("fail", "has a cable in"),
    "ethtool/*100g*": ("fail", "100 Gb/s"),
    "ib_write_bw/fail*": ("fail", "GID"),
    "ib_write_bw/throttled*": ("fail", "throttled"),
    "ip/*link-local*": ("warn", "169.254.127.30"),
    "lspci/*x2*": ("fail", "0002:01:00"),
    "meminfo/kho*": ("fail", "CmaFree"),
    "nccl-log/cqe*": ("fail", "IBV_WC_REM_INV_REQ_ERR(9)"),
    "nccl-log/qp*": ("fail", "different subnets"),
    "nccl-tests/*throttled*": ("fail", "throttled"),
    "nmcli/device*": ("warn", "enP2p1s0f0np0"),
    "nmcli/stock*": ("warn", "DHCP"),
    "routeros/*": ("warn", "7.22.1"),
    "show_gids/twins*": ("warn", "same subnet"),
    "vllm/*free*": ("fail", "73.5 of 121.69"),
    "vllm/*gloo*": ("fail", "eth0"),
    "vllm/*removeipc*": ("fail", "RemoveIPC"),
    "vllm/*ray*": ("fail", "192.168.50.192"),
    "vllm/*shm*": ("warn", "still compiling"),
    "soft-roce/*blackhole*": ("fail", "jumbo"),
    "soft-roce/clock*": ("warn", "calibrate"),
    "soft-roce/mtu-forced*": ("warn", "calibrate"),
    "soft-roce/gid-[ef]*": ("fail", "GID"),
    "soft-roce/lat*": ("warn", "latency"),
    "soft-roce/no-carrier*": ("warn", "polling"),
    "soft-roce/no-client*": ("warn", "waits"),
    "soft-roce/no-device*": ("fail", "mlx5_9"),
    "soft-roce/not-listening*": ("fail", "No server"),
    "soft-roce/port-down*": ("fail", "down"),
    "soft-roce/port-in-use*": ("fail", "taken"),
    "soft-roce/probed*": ("fail", "port scan"),
    "soft-roce/*.client.*": ("fail", "Soft-RoCE"),
    "soft-roce/*.server.*": ("fail", "Soft-RoCE"),
    "soft-roce/sysfs*": ("fail", "10 Gb/s"),
    "soft-roce/*-v.txt": ("fail", "10 Gb/s"),
}
VALUES = {
    "dgx-release/fe-ota-7.5.0.txt": {"version": "7.5.0"},
    "dmi/lenovo.txt": {"brand": "Lenovo ThinkStation PGX"},
    "ethtool-m/njaakk-n911-b.txt": {"known": True, "length_m": 1},
    "ethtool/up-200g.txt": {"speed_mbps": 200000, "lanes": 4, "link": True},
    "ib_write_bw/client-run-infinitely-a.txt": {"gbps": 92.57, "rows": 5, "mtu": 1024},
    "ib_write_bw/server-duration.txt": {
        "gbps": 111.86,
        "peak_gbps": None,
        "qps": 4,
        "gid_index": 3,
    },
    "ib_write_lat/client-rdmacm.txt": {
        "min_us": 1.42,
        "max_us": 1.93,
        "typical_us": 1.47,
        "p99_us": 1.57,
    },
    "ibdev2netdev/all-up-ring.txt": {"cables": 2},
    "ibdev2netdev/port1-up-P2-first.txt": {"ports_up": [1], "cables": 1},
    "ip/route-no-default.txt": {"default": None, "management": "enP7s7"},
    "meminfo/free-h.txt": {"total_gib": 121, "available_gib": 118, "swap_gib": 15},
    "nccl-log/cqe-rem-inv-req.txt": {
        "vendor_err": 138,
        "peer": "10.20.21.20",
        "device": "rocep1s0f1",
    },
    "nccl-tests/all_gather-sweep.txt": {"rows": 6, "avg_busbw": 22.1205, "best_busbw": 24.2},
    "nvidia-smi/csv-six-fields.txt": {
        "memory_total_mib": None,
        "compute_capability": "12.1",
        "driver": "580.142",
    },
    "ping/ok.txt": {"received": 4, "avg_ms": 0.981},
    "show_gids/two-subnets.txt": {"gids": 12},
    "soft-roce/old-4.5.client.json": {"gbps": 0.72},
    "vllm-metrics/queue.txt": {"running": 6, "waiting": 17},
    "vllm/startup-fastsafetensors.txt": {"shards_loaded": 4, "shards": 42, "ready": False},
    "vllm/startup-tp2.txt": {
        "nccl_version": "2.30.4",
        "kv_cache_tokens": 3076565,
        "weights_gib": 79.52,
        "ready": True,
    },
}


def test_every_sample_is_read_as_the_index_says():
    if not SAMPLES.is_dir():
        pytest.skip(
            "../shared/samples holds other people's output and is not part of the repository"
        )
    files = {
        str(file.relative_to(SAMPLES)): file for file in SAMPLES.glob("*/*") if file.stem != "INDEX"
    }
    assert VALUES.keys() <= files.keys()
    for name, file in files.items():
        found = explain(file.read_bytes()).to_json()
        verdict, words = next(
            (alarm for pattern, alarm in ALARMS.items() if fnmatch(name, pattern)), ("pass", "")
        )
        assert (found["verdict"], words in found["results"][0]["summary"]) == (verdict, True), name
        assert found["values"].items() >= VALUES.get(name, {}).items(), name
