"""Makes the stored chats private, and removes what people who have lost their role left in force."""

from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef, Q

from cluster import home, redaction, vault

LOGGED_REQUESTS = (": prompt: ", " JSON body: ", "Generated response ", ": obj=")


def seal_chats(apps: Any, schema_editor: Any) -> None:
    if home.has_lost(
        vault.KEY_FILE
    ):  # a panel that had sealed nothing has no key, nor has its backup
        vault.read_or_make()
    jobs, exchanges = (apps.get_model("cluster", name).objects for name in ("Job", "Exchange"))
    for pk in list(jobs.filter(kind="chat").values_list("pk", flat=True)):
        job = jobs.get(pk=pk)
        answer = job.output.pop("answer", "")
        for result in job.results:
            if result["check"] == "chat" and " gave no chat answer (" in result["summary"]:
                quoting = result["summary"]
                summary, _, answer = quoting.partition("): ")
                result["summary"] = f"{summary})."
                job.events.filter(data__isnull=False, text__startswith=summary).update(
                    text=result["summary"], data=result
                )
        message, job.params["message"] = job.params.get("message", ""), "(private)"
        exchanges.create(
            job=job, sealed_message=vault.seal(message), sealed_answer=vault.seal(answer)
        )
        job.save(update_fields=["params", "output", "results"])


def mask_logged_requests(apps: Any, schema_editor: Any) -> None:
    events = apps.get_model("cluster", "Event").objects
    logged = Q(*(Q(text__contains=words) for words in LOGGED_REQUESTS), _connector=Q.OR)
    for pk in list(events.filter(logged, kind="line").values_list("pk", flat=True)):
        events.filter(pk=pk).update(text=redaction.mask_by_pattern(events.get(pk=pk).text))


def remove_what_leavers_hold(apps: Any, schema_editor: Any) -> None:
    def rows(name: str) -> Any:
        return apps.get_model("cluster", name).objects

    def lacks(person: str, cluster: str, *roles: str) -> Any:
        held = rows("Membership").filter(
            user=OuterRef(person), cluster=OuterRef(cluster), role__in=roles
        )
        return Q(**{f"{person}__is_active": False}) | (
            Q(**{f"{person}__is_superuser": False}) & ~Exists(held)
        )

    rows("StatusLink").filter(lacks("created_by", "cluster", "admin")).delete()
    rows("Reservation").filter(lacks("holder", "cluster", "operator", "admin")).delete()
    rows("PasswordReset").filter(created_by__is_superuser=False).delete()
    for invitation in rows("Invitation").filter(created_by__is_superuser=False):
        administered = (
            rows("Membership").filter(user=invitation.created_by, role="admin").values("cluster")
        )
        if invitation.admin or invitation.clusters.exclude(pk__in=administered).exists():
            invitation.delete()


class Migration(migrations.Migration):
    dependencies = [("cluster", "0005_know_the_token_and_the_asker")]
    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (seal_chats, mask_logged_requests, remove_what_leavers_hold)
    ]
