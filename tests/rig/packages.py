"""A small apt repository inside a rig node."""

from cluster.nodes.facts.packages.installers import FIRMWARE_MANAGER

REPOSITORY = "/srv/offers"
GATE = "/run/let-postinst-end"
RUNS = "/var/log/postinst-runs"
SLOW = (
    f"echo run >> {RUNS}; echo postinst is waiting; until [ -e {GATE} ]; do sleep 0.1; done; echo"
    " postinst is done"
)
MODULES = "linux-modules-nvidia-580-open-"
# As NVIDIA's package does: it starts a service that goes on after dpkg has ended. This one writes
# until GATE exists.
FLASHED = "/var/log/flashed"
FLASH = (
    f"systemd-run --quiet --unit={FIRMWARE_MANAGER} sh -c 'until [ -e {GATE} ]; do sleep 0.1; done;"
    f" touch {FLASHED}'"
)

_PUBLISH = """
tree=$(mktemp -d); chmod 755 $tree; mkdir -p $tree/DEBIAN {repository}; cd {repository}
printf '%s\\n' 'Package: {name}' 'Version: {version}' 'Architecture: all' 'Maintainer: nobody' {relations} \
    'Description: for a test' > $tree/DEBIAN/control
{{ echo '#!/bin/sh -e'; cat; }} > $tree/DEBIAN/postinst; chmod 755 $tree/DEBIAN/postinst
dpkg-deb -Zgzip --build $tree {name}.deb > /dev/null
for deb in *.deb; do
    dpkg-deb --field $deb
    printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' $deb $(stat -c %s $deb) $(sha256sum < $deb | cut -d' ' -f1)
done > Packages
echo 'deb [trusted=yes] file:{repository} ./' > /etc/apt/sources.list
"""


def publish(rig, node, name, version, postinst="", **relations):
    """`relations` are fields such as `depends` and `conflicts`."""
    fields = " ".join(f"'{field.title()}: {value}'" for field, value in relations.items())
    script = _PUBLISH.format(repository=REPOSITORY, name=name, version=version, relations=fields)
    rig.sh(node, script, stdin=f"{postinst}\n")


def install_first_versions(rig, node):
    for name in ("slow", "linux-nvidia-hwe"):
        publish(rig, node, name, "1")
    rig.sh(node, f"dpkg --install {REPOSITORY}/*.deb")


def offer_kernel(rig, node, release, with_modules=True):
    """As Ubuntu does: a newer metapackage draws in an image, and NVIDIA's modules, with names of
    their own.
    """
    image = f"linux-image-{release}"
    publish(rig, node, image, "1", postinst=f"/usr/local/bin/gb10-hardware set kernel={release}")
    folder = f"/lib/modules/{release}/kernel/nvidia-580-open"
    publish(
        rig, node, MODULES + release, "1", postinst=f"mkdir -p {folder}; touch {folder}/nvidia.ko"
    )
    depends = f"{image}, {MODULES}{release}" if with_modules else image
    publish(rig, node, "linux-nvidia-hwe", release.removesuffix("-nvidia"), depends=depends)
