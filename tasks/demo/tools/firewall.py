"""Simulates `nft` and `iptables`, and the `ssh` with which a unit tries to reach another."""

from itertools import dropwhile

from tasks.demo.arguments import option
from tasks.demo.hardware import FUNCTIONS
from tasks.demo.network import wires
from tasks.demo.process import Exit, Process, Unsupported
from tasks.demo.state.lab import UnitState

SSH_FAILED = 255


def nft(process: Process, args: list[str]) -> None:
    """List the rules. Loading a table changes nothing: no simulated program needs to be stopped."""
    is_change = args[:1] in (["-f"], ["--check"]) or args[:2] == ["delete", "table"]
    if not is_change and args != ["list", "ruleset"]:
        raise Unsupported
    process.need_root("Operation not permitted (you must be root)")
    if args[0] == "-f" and process.host.read(args[1]) is None:
        raise Exit(f'Error: Could not open file "{args[1]}": No such file or directory')
    if not is_change and process.kernel.firewalled:
        fabric = ", ".join(f'"{function.netdev}"' for function in FUNCTIONS)
        rules = ["type filter hook input priority filter; policy accept;", "tcp dport 22 accept"]
        rules += [f"iifname {{ {fabric} }} meta l4proto tcp drop"]
        process.print(
            "table inet firewall {",
            "\tchain input {",
            *(f"\t\t{rule}" for rule in rules),
            "\t}",
            "}",
        )


def iptables(process: Process, args: list[str]) -> None:
    """Act as Docker leaves it: forwarding is dropped, unless DOCKER-USER accepts it."""
    process.need_root("iptables: Permission denied (you must be root)", 4)
    rules = process.kernel.docker_user
    chains = {
        "FORWARD": ["-P FORWARD DROP", "-A FORWARD -j DOCKER-USER"],
        "DOCKER-USER": ["-N DOCKER-USER", *(f"-A DOCKER-USER {rule}" for rule in rules)],
    }
    match list(dropwhile(lambda arg: arg == "-w" or arg.isdecimal(), args)):
        case ["-S"]:
            process.print(
                "-P INPUT ACCEPT", "-P OUTPUT ACCEPT", *chains["FORWARD"], *chains["DOCKER-USER"]
            )
        case ["-S", chain] if chain in chains:
            process.print(*chains[chain])
        case ["-I", "DOCKER-USER", *rule]:
            rules.insert(0, " ".join(rule))
        case ["-D", "DOCKER-USER", *rule]:
            if " ".join(rule) not in rules:
                raise Exit("iptables: Bad rule (does a matching rule exist in that chain?).")
            rules.remove(" ".join(rule))
        case ["-N", "DOCKER-USER"]:
            raise Exit("iptables: Chain already exists.")
        case ["-X", "DOCKER-USER"]:
            raise Exit("iptables: Device or resource busy.")
        case _:
            raise Unsupported


def ssh(process: Process, args: list[str]) -> None:
    if args[-1:] != ["true"]:
        raise Unsupported
    log_in(process.unit, args)


def log_in(unit: UnitState, args: list[str]) -> UnitState:
    """Return the unit that `ssh ... ADDRESS COMMAND` reaches, with any key in ~/.ssh."""
    address = args[-2]
    user = option(args, "-l")
    path = wires.reach(unit, address, port=22)
    if not path:
        raise Exit(f"ssh: connect to host {address} port 22: No route to host", SSH_FAILED)
    own_keys = filter(None, map(unit.read, unit.disk.glob(f"{unit.spec.home}/.ssh/*.pub")))
    if user != path.target.spec.user or not any(map(path.target.accepts_key, own_keys)):
        raise Exit(f"{user}@{address}: Permission denied (publickey,password).", SSH_FAILED)
    return path.target
