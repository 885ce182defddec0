"""The ways in which the demo can be cabled."""

# Each layout's number of units, and what it shows.
LAYOUTS = {
    "single": (1, "one unit"),
    "pair": (2, "two units and one cable"),
    "ring": (3, "three units in a ring"),
    "ring4": (4, "four units in a ring"),
    "ring6": (6, "six units in a ring"),
    "miswired": (3, "a ring of three in which one unit's cables are swapped"),
    "switch": (4, "four units on one switch"),
    "two-switches": (6, "six units on two MikroTik switches in their factory state"),
}
SWITCHES = ("switch1", "switch2")
LEGS = ("qsfp56-dd-1-1", "qsfp56-dd-1-5", "qsfp56-dd-2-1", "qsfp56-dd-2-5")
FAST = (*LEGS, "qsfp56-1-1", "qsfp56-2-1")


def cables_for(layout: str, names: list[str]) -> list[tuple[str, str]]:
    ring = [
        (f"{name}:0", f"{following}:1")
        for name, following in zip(names, names[1:] + names[:1], strict=True)
    ]
    match layout:
        case "single":
            return []
        case "pair":
            return [(f"{names[0]}:0", f"{names[1]}:0")]
        case "ring" | "ring4" | "ring6":
            return ring
        case "miswired":
            swapped = {f"{names[-1]}:0": f"{names[-1]}:1", f"{names[-1]}:1": f"{names[-1]}:0"}
            return [(swapped.get(near, near), swapped.get(far, far)) for near, far in ring]
        case "switch":
            return [(f"{name}:0", "switch") for name in names]
        case "two-switches":
            jacks = [f"{switch} {leg}" for switch in SWITCHES for leg in LEGS]
            return [(f"{name}:0", jack) for name, jack in zip(names, jacks, strict=False)]
    raise ValueError(f"There is no layout “{layout}”. Choose from {', '.join(LAYOUTS)}.")
