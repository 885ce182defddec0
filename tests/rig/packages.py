"""A small apt repository inside a rig node."""

REPOSITORY = "/srv/offers"
GATE = "/run/let-postinst-end"
RUNS = "/var/log/postinst-runs"
SLOW = f"echo run >> {RUNS}; echo postinst is waiting; until [ -e {GATE} ]; do sleep 0.1; done; echo postinst is done"

_PUBLISH = """
tree=$(mktemp -d); chmod 755 $tree; mkdir -p $tree/DEBIAN {repository}; cd {repository}
printf '%s\\n' 'Package: {name}' 'Version: {version}' 'Architecture: all' 'Maintainer: nobody' {depends} \
    'Description: for a test' > $tree/DEBIAN/control
{{ echo '#!/bin/sh -e'; cat; }} > $tree/DEBIAN/postinst; chmod 755 $tree/DEBIAN/postinst
dpkg-deb -Zgzip --build $tree {name}.deb > /dev/null
for deb in *.deb; do
    dpkg-deb --field $deb
    printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' $deb $(stat -c %s $deb) $(sha256sum < $deb | cut -d' ' -f1)
done > Packages
echo 'deb [trusted=yes] file:{repository} ./' > /etc/apt/sources.list
"""


def publish(rig, node, name, version, postinst="", depends=""):
    field = f"'Depends: {depends}'" if depends else ""
    script = _PUBLISH.format(repository=REPOSITORY, name=name, version=version, depends=field)
    rig.sh(node, script, stdin=f"{postinst}\n")


def install_first_versions(rig, node):
    for name in ("slow", "linux-nvidia-hwe"):
        publish(rig, node, name, "1")
    rig.sh(node, f"dpkg --install {REPOSITORY}/*.deb")


def offer_kernel(rig, node, release):
    """As Ubuntu does: a newer metapackage draws in an image with a name of its own."""
    image = f"linux-image-{release}"
    publish(rig, node, image, "1", postinst=f"/usr/local/bin/gb10-hardware set kernel={release}")
    publish(rig, node, "linux-nvidia-hwe", release.removesuffix("-nvidia"), depends=image)
