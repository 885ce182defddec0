"""Which forms a person is shown. This only spares them a refusal: what a form calls checks the role itself."""

from cluster import access
from cluster.models.nodes import Cluster
from cluster.models.recipes import Recipe
from tasks.jobs import registry

# Any other route is an operator's. `proposer` is an operator of some cluster, and `panel` an admin of the panel.
_ROUTES = {
    "account": (
        "explain-text token-add token-revoke sso-disconnect session-end sessions-end notice-dismiss"
    ),
    "proposer": "catalogue-add recipe-add recipe-import-look recipe-import-take",
    "editor": (
        "recipe-save recipe-delete recipe-fetch recipe-restore recipe-files-add recipe-file-remove"
    ),
    "admin": (
        "cluster-delete job-delete node-edit member-set cluster-invite status-link-add"
        " status-link-revoke"
    ),
    "panel": (
        "cluster-add node-accept-key recipe-approve catalogue-launch secret-set secret-delete"
        " destination-add destination-test destination-remove invite person-edit person-reset"
        " person-revoke"
    ),
}
NEEDS = {route: need for need, routes in _ROUTES.items() for route in routes.split()}


def may_edit(user: access.Person, recipe: Recipe | None) -> bool:
    return access.may(user, "admin" if recipe and recipe.approved else "operator")


def may_start(user: access.Person, cluster: Cluster, kind: str) -> bool:
    return access.may(user, *registry.kinds()[kind].required_role(cluster))


def meets(user: access.Person, need: str, cluster: Cluster | None, recipe: Recipe | None) -> bool:
    if need == "editor":
        return may_edit(user, recipe)
    questions: dict[str, tuple[access.Role, Cluster | None]] = {
        "account": ("viewer", None),
        "proposer": ("operator", None),
        "panel": ("admin", None),
        **{role: (role, cluster) for role in access.ROLES},
    }
    return access.may(user, *questions[need])
