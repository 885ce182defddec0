"""Simulates iproute2's `dcb` on the mlx5 driver. Like the card, it forgets all at a reboot."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from tasks.demo.process import Exit, Process, Unsupported
from tasks.demo.state.kernel import Interface

PRIORITIES = range(8)


@dataclass
class Card:
    pfc: set[int] = field(default_factory=set)
    dscp: dict[int, int] = field(default_factory=dict)
    pause: bool = True

    @property
    def pauses_roce(self) -> bool:
        return self.dscp.get(0, 0) in self.pfc


_CARDS: WeakKeyDictionary[Interface, Card] = WeakKeyDictionary()


def card_of(interface: Interface) -> Card:
    return _CARDS.setdefault(interface, Card())


def dcb(process: Process, args: list[str]) -> None:
    words = [arg for arg in args if arg != "-N"]
    if words[2:3] != ["dev"] or not words[3:]:
        raise Unsupported
    interface = process.interface(words[3])
    if not interface.function:
        raise Exit("Attribute read: Operation not supported")
    card = card_of(interface)
    pairs = [word.partition(":")[::2] for word in words[5:]]
    if words[1] != "show":
        process.need_root("Attribute write: Operation not permitted")
    match words[:2] + words[4:5]:
        case ["pfc", "show"]:
            states = (
                f"{priority}:{'on' if priority in card.pfc else 'off'} " for priority in PRIORITIES
            )
            process.print("pfc-cap 8 macsec-bypass off delay 7 ", f"prio-pfc {''.join(states)}")
        case ["pfc", "set", "prio-pfc"]:
            for priority, state in pairs:
                (card.pfc.add if state == "on" else card.pfc.discard)(int(priority))
            card.pause &= not card.pfc
        case ["app", "show"]:
            entries = "".join(f"{dscp}:{priority} " for dscp, priority in sorted(card.dscp.items()))
            if entries:
                process.print(f"dscp-prio {entries}")
        case ["app", "add", "dscp-prio"]:
            card.dscp |= {int(dscp): int(priority) for dscp, priority in pairs}
        case ["app", "del", "dscp-prio"]:
            for dscp, priority in pairs:
                if card.dscp.get(int(dscp)) != int(priority):
                    raise Exit("Attribute write: No such file or directory")
                del card.dscp[int(dscp)]
        case _:
            raise Unsupported
