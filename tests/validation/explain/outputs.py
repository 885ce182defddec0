"""Tool output in the real tools' shapes, each with its kind, verdict, some words of the answer and
some values.
"""

import textwrap
from typing import NamedTuple


class Case(NamedTuple):
    kind: str
    verdict: str
    words: str
    values: dict
    text: str


def cut_at(width):
    """Wraps as a terminal does."""
    return lambda text: "\n".join(
        line[at : at + width]
        for line in text.expandtabs().split("\n")
        for at in range(0, len(line) or 1, width)
    )


def filled_to(width):
    """Wraps as a mail program does."""
    return lambda text: "\n".join(textwrap.fill(line, width) for line in text.split("\n"))


def bandwidth(average, mtu=4096, unit="Gb", iterations=41000):
    return (
        "                    RDMA_Write BW Test\n Dual-port       : OFF\t\tDevice         :"
        f" roceP2p1s0f0\n Number of qps   : 2\t\tTransport type : IB\n Mtu             : {mtu}[B]\n"
        f" GID index       : 5\n #bytes     #iterations    BW peak[{unit}/sec]    BW"
        f" average[{unit}/sec]   MsgRate[Mpps]\n 65536      {iterations}            0.00           "
        f"    {average}  \t\t   0.201000\n"
    )


def devices(*states):
    names = ("P2p1s0f1", "p1s0f1", "P2p1s0f0", "p1s0f0")
    return "".join(
        f"roce{n} port 1 ==> en{n}np{n[-1]} ({state})\n"
        for n, state in zip(names, states, strict=True)
    )


def collective(busbw, wrong=0, ranks=2):
    rows = "".join(
        f"#  Rank  {n} Group  0 Pid 77{n} on unit{n} device  0 [000f:01:00] NVIDIA GB10\n"
        for n in range(ranks)
    )
    row = (
        f"  8589934592  1073741824  float  none  -1  190000  45.00  {busbw}  {wrong}  190000  45.00"
        f"  {busbw}  0"
    )
    return f"# nThread 1 nGpus 1\n{rows}{row}\n# Avg bus bandwidth    : {busbw}\n"


def gids(second):
    return (
        "DEV\tPORT\tINDEX\tGID\t\t\t\t\tIPv4 "
        " \t\tVER\tDEV\nrocep1s0f1\t1\t1\tfe80:0000:0000:0000:0000:00ff:fe00:0042\t\t\tv2\tenp1s0f1np1\nrocep1s0f1\t1\t5\t0000:0000:0000:0000:0000:ffff:0a09:0107\t10.9.1.7"
        f"  \tv2\tenp1s0f1np1\nroceP2p1s0f1\t1\t3\t0000:0000:0000:0000:0000:ffff:0a09:0{second}08\t10.9.{second}.8"
        "  \tv2\tenP2p1s0f1np1\n"
    )


NETPLAN = """network:
  version: 2
  ethernets:
    enP2p1s0f1np1: {addresses: [10.9.2.7/24], mtu: 9000}
    enp1s0f1np1:
      mtu: 9000
      addresses:
      - 10.9.1.7/24
"""
SMI = """| NVIDIA-SMI 581.12.01              Driver Version: 581.12.01      CUDA Version: 13.1     |
|   0  NVIDIA GB10                    On  |   0000000F:01:00.0 Off |                  N/A |
| N/A   71C    P0             48W /  N/A  | Not Supported          |     96%      Default |
|    0   N/A  N/A           50123      C   VLLM::Worker_TP0                      90112MiB |
"""
LSPCI = """0002:01:00.0 Ethernet controller: Mellanox Technologies MT2910 Family [ConnectX-7]
\t\tLnkCap:\tPort #0, Speed 32GT/s, Width x4, ASPM not supported
\t\tLnkSta:\tSpeed 32GT/s, Width x4
000f:01:00.0 VGA compatible controller: NVIDIA Corporation Device 2e12 (rev a1)
\t\tLnkSta:\tSpeed 2.5GT/s, Width x1 (downgraded)
"""
BOOT = """[    1.2] mlx5_core 0002:01:00.1: 126.028 Gb/s available PCIe bandwidth (32.0 GT/s PCIe x4 link)
[    1.6] mlx5_core 0002:01:00.1: mlx5_pcie_event:301:(pid 9): Detected insufficient power on the PCIe slot (27W).
[    1.7] mlx5_core 0002:01:00.1: Port module event: module 1, Cable plugged
"""
LATENCY = (
    " #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec] t_stdev[usec] 99%"
    " percentile[usec]\n"
)
STALL = (
    "INFO 03-02 10:00:00 [shm_broadcast.py:1] No available shared memory broadcast block found in"
    " 60 seconds.\n"
)
READY = "(APIServer pid=7) INFO:     Application startup complete.\n"
ROUTE = "10.9.1.0/24 dev enp1s0f1np1 proto kernel scope link src 10.9.1.7\n"

# fmt: off
CASES = {
    "one cable": Case("ibdev2netdev", "pass", "two halves of one cable", {"ports_up": [1], "cables": 1}, devices("Up", "Up", "Down", "Down")),
    "half a cable": Case("ibdev2netdev", "fail", "only half up", {}, devices("Down", "Up", "Down", "Down")),
    "no cable": Case("ibdev2netdev", "fail", "Both ports are down", {"cables": 0}, devices(*["Down"] * 4)),
    "renamed": Case("ibdev2netdev", "pass", "Port 0 is up", {}, "mlx5_2 port 1 ==> enp1s0f0np0 (Up)\n"),
    "polling": Case("rdma-link", "warn", "waits for the far end", {}, "link rocep1s0f1/1 state DOWN physical_state POLLING netdev enp1s0f1np1\n"),
    "two lanes": Case("ibv_devinfo", "pass", "200 Gb/s", {}, "hca_id:\trocep1s0f1\n\t\tstate:\t\tPORT_ACTIVE (4)\n\t\tactive_width:\t2X (16)\n\t\tactive_speed:\t100.0 Gbps (128)\n"),
    "no devices": Case("rdma-devices", "fail", "Without a cable", {}, "No IB devices found\n"),
    "idle rate": Case("sysfs", "pass", "means nothing", {"ports_up": [0]}, "rocep1s0f0 200 Gb/sec (2X NDR) 4: ACTIVE\nrocep1s0f1 40 Gb/sec (4X QDR) 1: DOWN\n"),
    "gids": Case("show_gids", "pass", "index 5", {"gids": 3}, gids(2)),
    "gids in one subnet": Case("show_gids", "warn", "same subnet", {}, gids(1)),
    "link": Case("ethtool", "pass", "full speed", {"lanes": 2}, "Settings for enP2p1s0f1np1:\n\tSpeed: 200000Mb/s\n\tLanes: 2\n\tLink detected: yes\n"),
    "slow link": Case("ethtool", "fail", "50 Gb/s", {"speed_mbps": 50000}, "\tSpeed: 50000Mb/s\n"),
    "management link": Case("ethtool", "pass", "management", {}, "Settings for enP7s7:\n\tSpeed: 1000Mb/s\n\tLink detected: yes\n"),
    "fec": Case("ethtool-fec", "pass", "No error correction", {"active": "Off"}, "Configured FEC encodings: Auto\nActive FEC encoding: Off\n"),
    "firmware": Case("ethtool-i", "pass", "28.50.1002", {"psid": "NVD0000000099"}, "driver: mlx5_core\nfirmware-version: 28.50.1002 (NVD0000000099)\n"),
    "strange cable": Case("ethtool-m", "pass", "no fault", {"known": False}, "\tVendor name   : Acme\n\tVendor PN     : Q-200\n"),
    "lane errors": Case("ethtool-S", "pass", "normal", {}, "     rx_crc_errors_phy: 0\n     rx_err_lane_0_phy: 81234567\n"),
    "crc errors": Case("ethtool-S", "warn", "5,021", {}, "     rx_crc_errors_phy: 5021\n"),
    "fast": Case("ib_write_bw", "pass", "healthy", {"gbps": 109.2, "gid_index": 5, "peak_gbps": None}, bandwidth(109.2)),
    "small frames": Case("ib_write_bw", "pass", "jumbo", {"mtu": 1024}, bandwidth(91.8, mtu=1024)),
    "mebibytes": Case("ib_write_bw", "pass", "healthy", {"gbps": 109.05}, bandwidth("13000.00", unit="MiB")),
    "throttled": Case("ib_write_bw", "fail", "Reboot", {"gbps": 12.7}, bandwidth(12.7)),
    "half speed": Case("ib_write_bw", "fail", "x2", {}, bandwidth(55.1)),
    "black hole": Case("ib_write_bw", "fail", "jumbo frames", {}, bandwidth("0.000000", iterations=0)),
    "broke off": Case("ib_write_bw", "fail", "status 5", {}, bandwidth(109.2) + " Completion with error at client\n Failed status 5: wr_id 0 syndrom 0xf9\n"),
    "no row": Case("ib_write_bw", "fail", "wrong GID", {"gbps": None}, bandwidth(1).rpartition(" 65536")[0]),
    "json in mebibytes": Case("ib_write_bw", "pass", "healthy", {"gbps": 109.05}, '"MsgSize": 65536,\n"BW_average": 13000.0,\n"MsgRate": 0.208\n'),
    "latency": Case("ib_write_lat", "pass", "1.61", {"p99_us": 1.9}, LATENCY + " 2 1000 1.50 2.40 1.61 1.62 0.02 1.90\n"),
    "collective": Case("nccl-tests", "pass", "healthy", {"avg_busbw": 23.1, "ranks": 2}, collective(23.1)),
    "one half": Case("nccl-tests", "warn", "one half", {}, collective(13.4)),
    "wrong data": Case("nccl-tests", "fail", "arrived wrong", {"wrong": 3}, collective(23.1, wrong=3)),
    "sockets": Case("nccl-log", "fail", "TCP sockets", {"transport": "Socket"}, "u:1:1 [0] NCCL INFO NET/IB : No device found.\n"),
    "one device": Case("nccl-log", "warn", "one half", {}, "u:1:1 [0] NCCL INFO NET/IB : Using [0]rocep1s0f0:1/RoCE [RO]; OOB enP7s7:10.1.1.2<0>\n"),
    "no pinning": Case("nccl-log", "fail", "kho=off", {}, "u:1:1 [0] NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory\n"),
    "gpu": Case("nvidia-smi", "pass", "90112 MiB", {"driver": "581.12.01", "celsius": 71, "memory_total_mib": None}, SMI),
    "stuck gpu": Case("nvidia-smi", "warn", "mains", {"sm_mhz": 611}, "NVIDIA GB10, 611 MHz, 97 %\n"),
    "cma": Case("meminfo", "fail", "kho=off", {"cma_fault": True}, "CmaTotal:   0 kB\nCmaFree:  51200 kB\n"),
    "no cma": Case("meminfo", "pass", "normal", {"available_gib": 100}, "MemAvailable: 104857600 kB\nCmaTotal: 0 kB\nCmaFree: 0 kB\n"),
    "free -m": Case("free", "pass", "available", {"total_gib": 119, "available_gib": 2}, "Mem:  121856  119000  800  12  2056  2048\n"),
    "slow gpu link": Case("lspci", "pass", "as it should", {"nic_functions": ["0002:01:00.0"]}, LSPCI),
    "x2": Case("lspci", "fail", "x2", {}, LSPCI.replace("x4\n", "x2 (downgraded)\n")),
    "boot": Case("dmesg", "pass", "27W", {"hot_plugged": False}, BOOT),
    "hot plug": Case("dmesg", "warn", "while the node ran", {"hot_plugged": True}, BOOT + "[ 9120.4] cx7-pcie-hotplug MTKP0001:00: Cable plugin\n"),
    "release": Case("dgx-release", "pass", "7.6.1", {"version": "7.6.1"}, 'DGX_SWBUILD_VERSION="7.2.3"\nDGX_OTA_VERSION="7.4.0"\nDGX_OTA_VERSION="7.6.1"\n'),
    "brand": Case("dmi", "pass", "GB10", {"brand": "Acer Veriton GN100"}, "/sys/class/dmi/id/product_name:Veriton GN100\n"),
    "bad kernel": Case("versions", "warn", "kho=off", {}, "Linux unit 7.0.0-1019-nvidia #19-Ubuntu SMP aarch64\n"),
    "cured kernel": Case("versions", "pass", "No fault", {}, "BOOT_IMAGE=/boot/vmlinuz-7.0.0-1019-nvidia ro kho=off\n"),
    "twin": Case("ip", "warn", "no IPv4 address", {"ports_up": [0]}, "enp1s0f0np0   UP   10.9.1.7/24\nenP2p1s0f0np0   UP   \n"),
    "ip -j": Case("ip", "pass", "MTU 1500", {}, '[{"ifname":"enp1s0f0np0","flags":["UP","LOWER_UP"],"mtu":1500,"qdisc":"mq"}]\n'),
    "routes": Case("ip-route", "pass", "No default route", {"default": None}, ROUTE),
    "dead bond": Case("ip-route", "fail", "bond0", {}, ROUTE + "10.9.1.0/30 dev bond0 proto kernel scope link src 10.9.1.1 linkdown\n"),
    "netplan": Case("netplan", "pass", "10.9.2.0/24", {"renderer": None}, NETPLAN),
    "netplan twins": Case("netplan", "warn", "same subnet", {}, NETPLAN.replace("10.9.2.7", "10.9.1.8")),
    "broken netplan": Case("netplan", "fail", "not valid YAML", {}, NETPLAN.replace("9000}", "9000")),
    "lost pings": Case("ping", "warn", "25%", {"sent": 8}, "8 packets transmitted, 6 received, 25% packet loss, time 7009ms\n"),
    "jumbo ping": Case("ping", "fail", "jumbo", {}, "PING 10.9.1.8 (10.9.1.8) 8972(9000) bytes of data.\n\n2 packets transmitted, 0 received, 100% packet loss\n"),
    "dhcp wait": Case("nmcli-device", "warn", "DHCP", {}, "enp1s0f1np1  ethernet  connecting (getting IP configuration)  Wired connection 2\n"),
    "profiles": Case("nmcli-connection", "pass", "leave it alone", {"inactive_stock": ["Wired connection 2"]}, "NAME  TYPE  DEVICE\nWired connection 1  ethernet  enP7s7\nWired connection 2  ethernet  --\n"),
    "profile": Case("nmcli-profile", "warn", "169.254", {}, "connection.interface-name:  enp1s0f1np1\nipv4.method:   link-local\n"),
    "firewall": Case("iptables", "warn", "subnets", {}, "-P INPUT DROP\n-P FORWARD DROP\n"),
    "lldp": Case("lldpctl", "pass", "qsfp56-1-1", {}, "Interface:    enp1s0f0np0, via: LLDP, RID: 2\n    SysName:  crs\n    PortID:   ifname qsfp56-1-1\n"),
    "switch port": Case("routeros", "fail", "200G-baseCR4", {}, "    name: qsfp56-dd-1-5\n  status: link-ok\n    rate: 100Gbps\n"),
    "stall": Case("vllm", "warn", "still compiling", {"stalls": 2}, READY + STALL * 2),
    "long compile": Case("vllm", "pass", "started after all", {"ready": True}, STALL + READY),
    "gloo": Case("vllm", "fail", "GLOO_SOCKET_IFNAME", {"interface": "eno1"}, "RuntimeError: Unable to find address for: eno1\n"),
    "other error": Case("vllm", "fail", "no such quantization", {}, "(APIServer pid=7) Traceback (most recent call last):\n(APIServer pid=7) ValueError: no such quantization\n"),
    "one refusal": Case("log", "fail", "docker rm -f one", {"faults": ["docker.name"]}, 'docker: Error response from daemon: Conflict. The container name "/one" is already in use by container "ab".\n'),
    "sglang": Case("sglang", "pass", "SGLang started", {"ready": True}, "[2026-03-02 10:00:00] The server is fired up and ready to roll!\n"),
    "tensorrt": Case("trtllm", "pass", "TensorRT-LLM started", {"ready": True}, "[03/02/2026-10:00:00] [TRT-LLM] [I] get signal from executor worker\nINFO:     Application startup complete.\n"),
    "ray": Case("ray", "pass", "Ray started", {"ready": True}, "Ray runtime started.\n"),
    "hot gpu": Case("nvidia-smi", "warn", "97 °C", {"celsius": 97}, SMI.replace("71C", "97C")),
    "hot gpu in csv": Case("nvidia-smi", "warn", "97 °C", {"celsius": 97}, "temperature.gpu, power.draw [W]\n97, 80.1 W\n"),
    "slowed gpu": Case("nvidia-smi", "warn", "slowing", {"celsius": 88}, "    SW Thermal Slowdown   : Active\n    GPU Current Temp   : 88 C\n    Correctable Error   : 0\n"),
    "lost gpu": Case("nvidia-smi", "fail", "cannot reach", {}, "Unable to determine the device handle for GPU0: 000F:01:00.0: Unknown Error\n"),
    "bare half": Case("netplan", "warn", "nor `link-local: []`", {}, NETPLAN.replace("addresses: [10.9.2.7/24]", "dhcp4: false")),
    "idle half": Case("netplan", "warn", "no IPv4 address, so", {}, NETPLAN.replace("addresses: [10.9.2.7/24]", "link-local: []")),
    "lone llama": Case("llama.cpp", "fail", "10.9.1.8:50052", {"ready": True}, "0.00.010.100 E Failed to connect to 10.9.1.8:50052\n0.01.000.100 I srv  main: server is listening on http://0.0.0.0:8080\n"),
    "full cache": Case("vllm-metrics", "warn", "in progress, is full", {"waiting": 4}, 'vllm:num_requests_waiting{engine="0"} 4.0\nvllm:num_requests_waiting_by_reason{reason="x"} 0.0\nvllm:kv_cache_usage_perc{engine="0"} 0.99\n'),
    "slots": Case("llama.cpp-metrics", "pass", "2 requests running", {}, "llamacpp:requests_processing 2\n"),
    "reply": Case("api-response", "pass", "3 tokens", {"content": "Hi"}, '{\n "model": "m",\n "choices": [{"finish_reason": "stop", "message": {"content": "Hi"}}],\n "usage": {"completion_tokens": 3.0}\n}\n'),
    "aborted": Case("api-response", "fail", "broke its reply off", {}, 'data: {"choices":[{"delta":{},"finish_reason":"abort"}]}\n'),
    "broken stream": Case("api-response", "warn", "no end", {}, 'data: {"choices":[{"delta":{"content":"Hi"}}]}\n'),
}
# fmt: on
