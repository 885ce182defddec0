"""What the fork server of tests/forking.py imports once for all of its children.

Only modules that read neither the environment nor Django's settings on import may be named here.
"""

import gc
import pkgutil
from importlib import import_module

MODULES = """
    celery.app.base celery.concurrency.thread celery.worker.consumer celery.worker.worker channels.routing
    cryptography.fernet django.contrib.auth.hashers django.contrib.staticfiles.finders django.core.handlers.asgi
    django.core.management.commands.migrate django.db.backends.sqlite3.base django.template.backends.django
    django.test django.views.generic httpx kombu.transport.memory psycopg servestatic.middleware
    uvicorn.protocols.http.auto uvicorn.protocols.websockets.auto
    tests.forking web.cli.main
"""
WHOLE_PACKAGES = """
    cluster.checks cluster.explain cluster.fabric cluster.facts cluster.history cluster.planner cluster.reports
    cluster.serving cluster.switches cluster.upkeep tasks.node tasks.remote
"""

gc.disable()
for name in MODULES.split():
    import_module(name)
for name in WHOLE_PACKAGES.split():
    for module in pkgutil.walk_packages(import_module(name).__path__, f"{name}."):
        import_module(module.name)
gc.freeze()  # or each child's first collection would copy all of the server's memory
gc.enable()
