"""One cluster file in each format."""

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 42
KEY_A, KEY_B = f"{KEY}B", f"{KEY}C"

OWN = f"""\
# A cluster, for `patchbay import`. It holds no password, token or private key.
patchbay_cluster: 1
name: attic
description: 'Zoë: two units'
nodes:
- name: ada
  address: 127.0.0.1
  port: 2201
  user: me
  host_key: {KEY_A}
  notes: Loud fan
- name: bo
  address: 127.0.0.1
  port: 2202
  user: me
  host_key: {KEY_B}
cables:
- from: ada:0
  to: switch
  notes: '007'
- from: ada:1
  to: bo:0
- from: bo:1
  to: switch
switches:
- name: left
  model: crs812
  address: 127.0.0.1
  port: 8443
  user: admin
  certificate: {"ab" * 32}
  ports:
    ada:0: qsfp56-dd-1-1
- name: right
  model: other
  ports:
    bo:1: '7'
switch_links:
- from: left:qsfp56-2-1
  to: right:8
address_plan:
  origin: edited
  mtu: 4200
  addresses:
    ada:0:
      A: 10.9.0.1/24
      B: 10.9.1.1/24
    ada:1:
      A: 10.9.2.1/30
      B: 10.9.3.1/30
    bo:0:
      A: 10.9.2.2/30
      B: 10.9.3.2/30
    bo:1:
      A: 10.9.0.2/24
      B: 10.9.1.2/24
"""

NVIDIA = """\
{
    "nodes_info": [
        {"ip_address": "192.0.2.11", "port": 2222, "user": "me", "password": "hunter2"},
        {"ip_address": "Spark-B.local", "user": "you"}
    ]
}
"""

SPARKRUN = """\
name: attic
hosts:
- 192.0.2.11
- you@spark-b.local
description: Two units
user: me
topology: direct
"""
