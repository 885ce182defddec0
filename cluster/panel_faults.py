"""The messages for faults of the panel itself: its disk, its database and its keys."""

from cluster import home
from cluster.results import Problem

RESTORE = "Stop the panel, and run `patchbay restore --replace FILE` with your latest backup."
CARRIES_ON = "Models keep running, and the panel carries on by itself once there is room."


class PanelFault(Problem):
    """A fault that keeps the panel from recording. `title` names no path, so anybody may see it."""

    def __init__(
        self, check: str, title: str, detail: str, fix: str, http_status: int = 503
    ) -> None:
        super().__init__(check, f"{title}: {detail}.", fix)
        self.check, self.title, self.http_status = check, title, http_status


def disk_full() -> PanelFault:
    detail = f"there is no room left for {home.folder()}, so what it shows may be out of date"
    fix = f"Free some space on that disk, such as by deleting a download. {CARRIES_ON}"
    return PanelFault("panel.disk", "The panel's disk is full", detail, fix, 507)


def postgres_disk_full() -> PanelFault:
    detail = "PostgreSQL has no room left, so what the panel shows may be out of date"
    fix = f"Free some space on the disk that holds PostgreSQL's data. {CARRIES_ON}"
    return PanelFault("panel.disk", "The disk of the panel's database is full", detail, fix, 507)


def sqlite_unusable(reason: str) -> PanelFault:
    fix = (
        f"Check that the disk of {home.folder()} is writable, not full and within its quota."
        " See also `dmesg`."
    )
    return PanelFault("panel.database", "The panel cannot write to its disk", reason, fix)


def postgres_unusable(reason: str) -> PanelFault:
    fix = "Check PATCHBAY_DATABASE_URL, that PostgreSQL is running, and that its disk is not full."
    return PanelFault("panel.database", "The panel cannot use its database", reason, fix)


def database_damaged(where: str) -> PanelFault:
    fix = (
        f"{RESTORE} Without a backup, `patchbay reset database` starts an empty panel."
        " Both keep the damaged file."
    )
    return PanelFault(
        "panel.damaged", "The panel's database is damaged", f"{where} cannot be read in full", fix
    )


def key_lost(name: str, what_is_wrong: str) -> PanelFault:
    fix = (
        "Put the original file back, or stop the panel and run `patchbay restore --keys FILE` with"
        " your latest backup. Without a backup, `patchbay reset keys` makes a new key, and lists"
        " what you must enter again."
    )
    detail = f"{home.folder() / name} {what_is_wrong}"
    check = "ssh.key" if name.startswith("id_") else "vault.key"
    return PanelFault(check, "The panel has lost a key", detail, fix)


def key_unreadable(path: str) -> PanelFault:
    fix = "Give the file to the user who runs the panel, with `chown`."
    return PanelFault(
        "vault.key", "The panel cannot read a key", f"permission to read {path} is denied", fix
    )
