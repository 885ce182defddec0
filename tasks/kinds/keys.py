"""The job that follows a rotation of the panel's SSH key."""

from tasks.jobs.kind import Params


class InstallKey(Params):
    """It puts the panel's current key on the nodes that lack it, and takes the earlier ones off."""

    kind, label, changes = "install_key", "Install the panel's new SSH key", True
    role = "admin"
    uses_sudo = False
