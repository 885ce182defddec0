"""Imports the whole product in the fork server of tests/support/forking.py.

Those imports need Django's settings, so they are made with those of an empty home.
A child reads its own settings when its command sets Django up, as a new process would.
"""

import gc
import os
import pkgutil
import sys
from importlib import import_module, reload
from tempfile import TemporaryDirectory

import django
from django.conf import settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.db import connections
from django.urls import reverse

LIBRARIES = """
    celery.concurrency.thread celery.worker.worker django.core.handlers.asgi django.core.management.commands.migrate
    django.template.backends.django kombu.transport.memory psycopg uvicorn.protocols.http.auto
    uvicorn.protocols.websockets.auto
"""
SETTINGS = ("web.login_settings", "web.settings")
READ_SETTINGS_ON_IMPORT = ("tasks.intervals", "tasks.jobs.queue")
LEFT_TO_THE_CHILD = ("web.panel.asgi",)  # it makes the middleware

_set_up = django.setup


def _import_all() -> None:
    _set_up()
    for name in LIBRARIES.split():
        import_module(name)
    for top in ("cluster", "tasks", "web"):
        for module in pkgutil.walk_packages(import_module(top).__path__, f"{top}."):
            if module.name not in LEFT_TO_THE_CHILD:
                import_module(module.name)
    reverse("login")  # compiles the pattern of every route


def _set_up_in_child() -> None:
    django.setup = _set_up
    for name in SETTINGS:
        reload(sys.modules[name])
    for name, value in vars(sys.modules["web.settings"]).items():
        if name.isupper():
            setattr(settings, name, value)
    del connections["default"]
    connections.settings = connections.configure_settings(settings.DATABASES)
    for name in READ_SETTINGS_ON_IMPORT:
        reload(sys.modules[name])
    _set_up()


gc.disable()
for variable in [name for name in os.environ if name.startswith("PATCHBAY_")]:
    del os.environ[variable]
with TemporaryDirectory() as home:
    os.environ.update(PATCHBAY_HOME=home, DJANGO_SETTINGS_MODULE="web.settings")
    _import_all()
django.setup = _set_up_in_child
PBKDF2PasswordHasher.iterations = 1000  # Django's own number takes half a second at each login
gc.set_threshold(20_000)
gc.freeze()  # or each child's first collection would copy all of the server's memory
gc.enable()
