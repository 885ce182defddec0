"""What stops an update, with DGX OS's own package names."""

from dataclasses import replace

import pytest

from cluster.maintenance import hazards
from cluster.maintenance.offer import Offer
from cluster.nodes.facts.packages.apt import Change
from cluster.nodes.facts.raw import Output, Raw
from cluster.nodes.facts.system import grub
from cluster.nodes.facts.system.known_bad import KnownBad, shipped
from cluster.results import Result

OLD, GOOD, BAD = "6.17.0-1021-nvidia", "6.17.0-1032-nvidia", "7.0.0-1019-nvidia"
MODULES, KHO = "linux-modules-nvidia-580-open-", "nvidia-spark-grub-kho"
METAPACKAGES = [f"linux-{part}nvidia-hwe-24.04" for part in ("headers-", "image-", MODULES[6:], "")]


def kernel(release):
    return [f"linux-image-{release}", f"linux-headers-{release}", MODULES + release]


AS_SOLD = [
    *kernel(OLD),
    *METAPACKAGES,
    "nvidia-driver-580-open",
    "docker-ce",
    "openssh-server",
    "linux-firmware",
]


def system(*more, options="ro", default="0", modules=(OLD,)):
    packages = [*AS_SOLD, *more]
    releases = [name.removeprefix("linux-image-") for name in packages if name[12:13].isdigit()]
    entries = [
        f"\tlinux\t/boot/vmlinuz-{r} root=/dev/a {words}"
        for r in releases
        for words in (options, "recovery")
    ]
    menu = "".join(f"{grub.PATH}:9:{line}\n" for line in [f'   set default="{default}"', *entries])
    listing = "".join(f"installed {name}\n" for name in packages) + "config-files docker.io\n"
    paths = [f"/lib/modules/{release}/kernel/nvidia-580-open/nvidia.ko" for release in modules]
    said = {hazards.INSTALLED: Output(0, listing), grub.COMMAND: Output(0, menu)}
    return hazards.parse_system(
        Raw({hazards.RELEASE: OLD, hazards.CMDLINE: "ro"}, {p: p for p in paths}, said)
    )


def judged(adds=(), removes=(), on=None, known=None, alone=False):
    changes = [
        *(Change(name, "", "2") for name in adds),
        *(Change(name, "1", "") for name in removes),
    ]
    return hazards.of_update(Offer("a", changes), on or system(), known or shipped(), alone)


@pytest.mark.parametrize(
    ("update", "checks"),
    [
        ({"adds": kernel(GOOD), "removes": [MODULES + OLD]}, []),
        ({"adds": kernel(BAD)}, ["kernel"]),
        ({"adds": kernel(BAD), "alone": True}, []),
        ({"adds": [*kernel(BAD), KHO]}, []),
        ({"adds": kernel(BAD), "on": system(KHO)}, []),
        ({"adds": kernel(BAD), "on": system(KHO), "removes": [KHO]}, ["kernel"]),
        ({"adds": kernel(BAD), "on": system(options="ro kho=off")}, []),
        ({"removes": ["openssh-server"]}, ["removal"]),
        ({"removes": ["docker-ce"]}, ["removal"]),
        ({"removes": ["docker-ce"], "adds": ["docker.io"]}, []),
        ({"removes": ["nvidia-driver-580-open"]}, ["removal"]),
        ({"removes": ["nvidia-driver-580-open"], "adds": ["nvidia-driver-590-open"]}, []),
        ({"adds": kernel(GOOD)[:2]}, ["modules"]),
        ({"adds": [*kernel(GOOD)[:2], f"linux-modules-nvidia-fs-{GOOD}"]}, ["modules"]),
        ({"adds": kernel(GOOD)[:2], "on": system("nvidia-dkms-580-open")}, []),
        ({"adds": kernel(GOOD)[:1], "on": system("nvidia-dkms-580-open")}, ["modules"]),
        ({"removes": [MODULES + OLD]}, ["modules"]),
        (
            {"adds": kernel(GOOD), "removes": [MODULES + OLD], "on": system(default="1>2")},
            ["modules"],
        ),
    ],
)
def test_an_update_is_judged_by_what_it_would_leave(update, checks):
    assert [result.check for result in judged(**update) if result.is_problem] == [
        f"update.{one}" for one in checks
    ]


def test_the_advice_holds_every_metapackage_of_the_kernel():
    assert f"`sudo apt-mark hold {' '.join(METAPACKAGES)}`" in judged(kernel(BAD))[0].fix


def test_a_list_that_cannot_be_read_clears_no_kernel():
    broken = KnownBad(problem=Result("versions.list", "unknown", (), "Line 3 is wrong."))
    assert [result.status for result in judged(kernel(GOOD), known=broken)] == ["unknown"]


@pytest.mark.parametrize(
    ("installed", "checks"),
    [
        (system(*kernel(GOOD), modules=[GOOD]), []),
        (system(*kernel(GOOD)), ["modules"]),
        (system(*kernel(GOOD), default="${saved_entry}"), ["modules"]),
        (system(*kernel(GOOD), default="1>2"), []),
        (system(*kernel(BAD), KHO, modules=[BAD]), ["kernel"]),
        (system(*kernel(BAD), KHO, modules=[BAD], options="kho=off"), []),
        (replace(system(*kernel(BAD), modules=[BAD]), running=BAD), []),
    ],
)
def test_a_reboot_is_judged_by_what_is_on_disk(installed, checks):
    found = hazards.of_reboot("a", installed, shipped(), alone=False)
    assert [result.check for result in found] == [f"update.{one}" for one in checks]
