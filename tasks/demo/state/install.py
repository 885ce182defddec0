"""Builds the disk of a new simulated unit, with its OS release, host key and netplan files."""

import uuid
from collections.abc import Callable

from cluster import panel_keys
from tasks.demo.hardware import FUNCTIONS, MANAGEMENT, Spec
from tasks.demo.state.disk import Disk, Entry

# Files whose presence is looked for, and the tool that each comes with.
TOOL_FILES = {
    "/usr/bin/docker": "docker",
    "/run/docker.sock": "docker",
    "/usr/bin/nvidia-ctk": "nvidia-ctk",
    "/usr/sbin/update-grub": "update-grub",
}
FOLDERS = ("/home", "/run", "/var/lib/docker", "/var/log", "/etc/sysctl.d", "/etc/systemd/system")
HOST_KEY = "/etc/ssh/ssh_host_ed25519_key"
OS_RELEASE = 'PRETTY_NAME="Ubuntu 24.04.4 LTS"\nNAME="Ubuntu"\nVERSION_ID="24.04"\nID=ubuntu\n'
DGX_RELEASE = 'DGX_NAME="DGX Spark"\nDGX_SWBUILD_VERSION="7.2.3"\nDGX_OTA_VERSION="7.5.0"\n'
NETWORKD = f"network:\n  version: 2\n  ethernets:\n    {MANAGEMENT}:\n      dhcp4: true\n"
NETWORK_MANAGER = "network:\n  version: 2\n  renderer: NetworkManager\n"
STOCK_PROFILE = """network:
  version: 2
  ethernets:
    NM-{id}:
      renderer: NetworkManager
      match:
        name: "{interface}"
      dhcp4: true
      networkmanager:
        uuid: "{id}"
        name: "Wired connection {number}"
        passthrough:
          connection.autoconnect-priority: "-999"
"""


def fresh_disk(spec: Spec) -> Disk:
    disk = Disk()
    for folder in FOLDERS:
        disk.make_folder(folder)
    disk.make_folder("/root", 0o700)
    disk.make_folder("/tmp", 0o1777)
    disk.entries[spec.home] = Entry("folder", mode=0o750, owner=spec.user)
    disk.write("/etc/os-release", OS_RELEASE)
    disk.write("/etc/machine-id", f"{uuid.uuid4().hex}\n", 0o444)
    if spec.gb10:
        disk.write("/etc/dgx-release", DGX_RELEASE)
    new_host_key(disk)
    if spec.renderer == "networkd":
        disk.write("/etc/netplan/50-cloud-init.yaml", NETWORKD, 0o600)
        return disk
    disk.write("/etc/netplan/00-installer-config.yaml", NETWORK_MANAGER, 0o600)
    interfaces = [MANAGEMENT, *(function.netdev for function in FUNCTIONS if spec.gb10)]
    for number, interface in enumerate(interfaces, 1):
        profile = uuid.uuid5(uuid.NAMESPACE_DNS, f"{interface}.{spec.hostname}")
        text = STOCK_PROFILE.format(id=profile, interface=interface, number=number)
        disk.write(f"/etc/netplan/90-NM-{profile}.yaml", text, 0o600)
    return disk


def new_host_key(disk: Disk) -> None:
    key = panel_keys.Key(panel_keys.generate())
    disk.write(HOST_KEY, key.private, 0o600)
    disk.write(f"{HOST_KEY}.pub", f"{key.public}\n")


def place_tools(disk: Disk, has_tool: Callable[[str], bool]) -> None:
    for path, tool in TOOL_FILES.items():
        if has_tool(tool):
            disk.write(path, "", 0o755)
        else:
            disk.remove(path)
