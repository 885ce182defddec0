#!/bin/bash
# The part of the rig that runs inside the hub's namespaces, as the nodes' unprivileged root.
# Usage: inside.sh FUNCTION [ARG...]
source "${0%/*}/rig"
source "$HERE/lan.sh"

hub() { # PID 1: the management bridge, and a namespace for the cables
  mount -t tmpfs run /run
  ip link set lo up
  ip link add mgmt address 02:77:00:00:00:01 up type bridge
  ip address add 10.77.0.1/24 dev mgmt
  sysctl -qw net.ipv4.ip_forward=1 # a gateway to nowhere: it answers "unreachable" at once
  ip netns add wire
  nsenter --net=/run/netns/wire sysctl -qw net.ipv6.conf.default.disable_ipv6=1
  [ "$(<"$STATE/lan")" = static ] || serve_lan
  touch /run/hub-ready
  while :; do sleep infinity & wait; done
}

add_nics() {
  local i=$1 mac k
  mac=$(mac_of "$i")
  ip netns add "n$i"
  ip link add "m$i" master mgmt up type veth peer $MGMT address "$mac:10" netns "n$i"
  for k in 0 1 2 3; do # the high index makes an uncabled NIC read DOWN, not LOWERLAYERDOWN
    echo "link add n${i}c$((k / 2))h$((k % 2)) index $((10000 + 4 * i + k)) mtu 9216" \
      "type veth peer ${NICS[k]} mtu 1500 address $mac:${MAC_ENDS[k]} netns n$i"
  done | ip -n wire -batch -
  # A NIC that is up takes an IPv6 address from a router, and NetworkManager then leaves it as somebody else's.
  [ "$(<"$STATE/lan")" = dhcp ] || printf 'link set %s up\n' $MGMT "${NICS[@]}" | ip -n "n$i" -batch -
  # The kernel sends ICMP for all namespaces from one socket for each CPU. Ten jumbo replies that wait for ARP fill it,
  # and then no node of any rig answers a ping. This lets one wait for each neighbour.
  nsenter --net="/run/netns/n$i" sysctl -qw $(printf 'net.ipv4.neigh.%s.unres_qlen_bytes=32768 ' "${NICS[@]}")
}

remove_nics() { # routes, firewall rules and counters go with the namespace
  printf 'link delete %s\n' $MGMT "${NICS[@]}" | ip -n "n$1" -batch -
  ip netns delete "n$1"
}

make_disk() { mkdir "$STATE/disks/n$1"; mount -t tmpfs -o "size=$(<"$STATE/disk-size"),mode=755" disk "$STATE/disks/n$1"; }

# mount would repeat the owner's id as the host knows it, which means nothing here.
resize() { mount --options-mode ignore -o "remount,size=$2" "$1"; }

make_disk_full() { # shrinks it to what it holds, which a writer may outrun; a file takes what is left
  local disk=$STATE/disks/n$1 slack=4
  until resize "$disk" "$(($(df -k --output=used "$disk" | tail -1) + slack))k" 2>/dev/null; do
    ((slack *= 4, slack < 1000000)) || die "cannot shrink the disk of spark$1"
  done
  cat /dev/zero >"$disk/filler" 2>/dev/null || true
}

make_disk_free() { resize "$STATE/disks/n$1" "$(<"$STATE/disk-size")"; rm -f "$STATE/disks/n$1/filler"; }

init_pid() { first_child "$(<"/run/n$1.pid")"; }

power_on() {
  local cgroup
  cgroup=$(<"$STATE/cgroup")/n$1
  mkdir -p "$cgroup"
  echo $$ >"$cgroup/cgroup.procs"
  nsenter --net="/run/netns/n$1" unshare -mupiCf bash "$0" boot "$1" &
  echo $! >"/run/n$1.pid"
}

power_off() { local pid; if pid=$(init_pid "$1" 2>/dev/null); then kill -KILL "$pid"; fi; }

console() {
  local pid
  pid=$(init_pid "$1") && [ "$(<"/proc/$pid/comm")" = systemd ] || die "spark$1 is not running"
  exec nsenter -t "$pid" -m -n -u -i -p env -i HOME=/root TERM="${TERM:-dumb}" SYSTEMD_DEVICE_VERIFY_SYSFS=0 \
    PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "${@:2}"
}

# ---- Booting a node. After mount_disk, paths are relative to the node's root. --------------

mount_disk() {
  local disk=$STATE/disks/n$1
  mkdir -p "$disk"/{upper,work,root,docker}
  mount -t overlay overlay -o "userxattr,lowerdir=$IMAGE,upperdir=$disk/upper,workdir=$disk/work" "$disk/root"
  cd "$disk/root"
  mkdir -p var/lib/docker
  mount --bind "$disk/docker" var/lib/docker # overlays do not stack
}

mount_kernel() {
  local device
  mount -t proc proc proc
  # netplan needs udevd, which needs a writable /sys. The user namespace protects the host's devices.
  mount -t sysfs sysfs sys
  mount -t cgroup2 cgroup2 sys/fs/cgroup
  mount -t tmpfs -o mode=755 run run
  mount -t tmpfs -o mode=755 dev dev
  mkdir dev/{pts,shm}
  for device in null zero full random urandom tty; do touch dev/$device; mount --bind /dev/$device dev/$device; done
  mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
  ln -s pts/ptmx dev/ptmx
}

first_boot() {
  local i=$1 type tool
  echo "spark$i" >etc/hostname
  printf '127.0.0.1 localhost\n127.0.1.1 spark%s\n' "$i" >etc/hosts
  tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
  for type in ed25519 ecdsa; do chroot . ssh-keygen -q -t $type -N '' -C "root@spark$i" -f /etc/ssh/ssh_host_${type}_key; done
  install -d -o 1000 -g "$(stat -c %g home/spark)" -m 700 home/spark/.ssh
  install -o 1000 -g "$(stat -c %g home/spark)" -m 600 "$STATE/key.pub" home/spark/.ssh/authorized_keys
  configure_network "$i"

  install -D -t usr/local/lib/gb10 "$HERE"/*.py
  install -d -m 777 usr/local/lib/gb10/__pycache__
  install "$HERE"/{docker,uname} usr/local/bin
  install -m 666 /dev/null var/log/docker-argv.log
  install "$HERE"/dcb usr/local/sbin
  for tool in gb10-hardware ib_write_{bw,lat} ethtool ibdev2netdev ibv_devinfo nvidia-{ctk,smi} rdma show_gids; do
    ln -s ../lib/gb10/launch.py usr/local/bin/$tool
  done
}

extend_nic_folder() { # put our folder in place of the NIC's, and bind back each entry that we lack
  local folder=$PWD/sys/devices/virtual/net/$1 real=$PWD/run/gb10/real/$1 entry
  mkdir -p "$real"
  mount --bind "$folder" "$real"
  mount --bind "run/gb10/net/$1" "$folder"
  for entry in "$real"/*; do
    entry=${entry##*/}
    if [ -e "$folder/$entry" ]; then continue
    elif [ -L "$real/$entry" ]; then cp -P "$real/$entry" "$folder"; continue
    elif [ -d "$real/$entry" ]; then mkdir "$folder/$entry"
    else : >"$folder/$entry"
    fi
    echo "${real// /\\040}/$entry ${folder// /\\040}/$entry none bind"
  done >"$real.fstab"
  mount --all --fstab "$real.fstab"
}

mount_hardware() { # lay the files that hardware.py keeps in /run/gb10 over /sys and /proc
  local live=run/gb10 class nic
  # sysfs takes no new folders, so /sys/class is replaced and the real classes are bound back.
  for class in net misc mem tty; do mkdir -p $live/class/$class; mount --bind sys/class/$class $live/class/$class; done
  mount --rbind $live/class sys/class
  [ ! -d sys/bus/pci/devices ] || mount --bind $live/pci sys/bus/pci/devices
  for nic in "${NICS[@]}"; do extend_nic_folder "$nic"; done
  mount --bind $live/proc/osrelease proc/sys/kernel/osrelease
  mount --bind $live/proc/cmdline proc/cmdline
  mount --bind $live/proc/meminfo proc/meminfo
  : >$live/proc/drop_caches # the kernel's own is closed to a user namespace
  mount --bind $live/proc/drop_caches proc/sys/vm/drop_caches
}

boot() { # PID 1 of a node
  umask 022
  mount_disk "$1"
  mount_kernel
  [ -e usr/local/bin/gb10-hardware ] || first_boot "$1"
  chroot . env -i /usr/local/bin/gb10-hardware boot "$1"
  mount_hardware
  mkdir -p .old
  pivot_root . .old
  umount -l /.old
  exec env -i container=rig SYSTEMD_DEVICE_VERIFY_SYSFS=0 /usr/lib/systemd/systemd
}

"$@"
