"""Sound inputs for the parsers that no other test's samples feed."""

import json

from cluster.nodes.facts.network.netconfig import PROFILE_FOLDER

HOSTS = (
    "spark1.local, nvidia@10.0.0.2:2222\n[fe80::1]:22 # spare",
    "ssh -p 22 me@spark-3;ssh://me@192.168.1.4:22",
)
TOOLS = (
    (
        "Inst libc6 [2.39-0] (2.39-1 Ubuntu:24.04 [arm64])\nConf libc6 (2.39-1 Ubuntu)\nRemv old"
        " [1]\nE: Broken packages"
    ),
    "4242, 90112, /usr/bin/python3\n77, [N/A], Xorg",
    "612 /usr/bin/earlyoom -m 2,1 -M 4096",
    (
        'vllm:num_requests_running{engine="0"} 2.0\nvllm:generation_tokens_total'
        " 1.5e+06\nvllm:kv_cache_usage_perc 0.25"
    ),
)
FWUPD = json.dumps({"Devices": [{"Name": "UEFI", "Version": "1", "Releases": [{"Version": "2"}]}]})
STREAM = (
    json.dumps({"choices": [{"delta": {"content": "Hello"}, "finish_reason": None}]}),
    json.dumps({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}),
)
COMMANDS = (
    'export A=1 && vllm serve {model} \\\n  --port {port} --config \'{"a": 1}\' "$HOME/x" # why',
    "cat > /tmp/x <<'EOF'\na: 1\nEOF\nB=$(nproc) exec llama-server -m ${M:-x} 2>&1 | tee log",
)
MODEL_CONFIG = json.dumps(
    {
        "text_config": {
            "num_hidden_layers": 4,
            "hidden_size": 4096,
            "num_attention_heads": 32,
            "num_key_value_heads": 8,
            "num_experts": 64,
            "layer_types": ["linear_attention", "full_attention"] * 2,
        },
        "quantization_config": {
            "quant_method": "fp8",
            "config_groups": {"a": {"weights": {"num_bits": 4}}},
        },
    }
)
NETWORK_FILES = {
    "/etc/netplan/40-cx7.yaml": """network:
  version: 2
  ethernets:
    fabric:
      match: {name: enp1s0f0np0, macaddress: "02:00:00:00:00:01", driver: mlx5_core}
      set-name: cx0
      addresses:
        - 192.168.100.1/24
        - 192.168.101.1/24: {label: second}
      mtu: 9000
      dhcp4: false
      routes:
        - to: 10.0.0.0/8
          via: 192.168.100.2
      networkmanager:
        name: Wired
        passthrough:
          connection.autoconnect: "false"
  bonds:
    bond0:
      interfaces: [fabric]
  wifis:
    wlan0:
      access-points:
        home:
          password: not-a-real-one
""",
    f"{PROFILE_FOLDER}/cx7.nmconnection": (
        "[connection]\nid=cx7\ntype=ethernet\ninterface-name=enp1s0f0np0\n"
        "[ethernet]\nmtu=9000\n[ipv4]\nmethod=manual\naddress1=192.168.100.1/24,192.168.100.2\nroute1=10.0.0.0/8,10.0.0.1\n"
    ),
}
