from cluster.monitoring.vitals import vitals_of
from cluster.nodes.facts.raw import Raw

NET, RDMA = "/sys/class/net/enp1s0f0np0", "/sys/class/infiniband/rocep1s0f0"


def look(sent_bytes, rdma_words):
    files = {
        "/proc/meminfo": "MemTotal:  125829120 kB\nMemFree: 1 kB\nMemAvailable:  104857600 kB\n",
        **{
            f"{NET}/{name}": text
            for name, text in {"device/vendor": "0x15b3", "carrier": "1", "speed": "200000"}.items()
        },
        f"{NET}/statistics/tx_bytes": str(sent_bytes),
        f"{RDMA}/ports/1/counters/port_xmit_data": str(rdma_words),
    }
    return Raw(files, {f"{folder}/device": "/sys/devices/0000:01:00.0" for folder in (NET, RDMA)})


def test_traffic_adds_rdma_words_to_the_interfaces_bytes():
    found = vitals_of(look(10**9, 5 * 10**9), None, look(0, 0), seconds=2)
    assert (found["memory_used_gib"], found["memory_gib"]) == (20, 120)
    assert found["ports"] == [
        {"port": 0, "link": True, "link_gbps": 200, "rx_gbps": None, "tx_gbps": 84}
    ]


def test_counters_that_began_again_give_no_rate():
    assert vitals_of(look(10**9, 0), None, look(0, 9), seconds=2)["ports"][0]["tx_gbps"] is None
