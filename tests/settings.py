"""The product's settings, with a throw-away data folder."""

import atexit
import os
import shutil
import tempfile

from tests.support import postgres

os.environ["PATCHBAY_HOME"] = tempfile.mkdtemp(prefix="patchbay-tests-")
os.environ["PATCHBAY_DISK_WARN_GB"] = "0"  # no test depends on how full this machine is
os.environ.pop("PATCHBAY_REDIS_URL", None)
os.environ.pop("PATCHBAY_DATABASE_URL", None)
if postgres.EVERYWHERE:
    os.environ |= postgres.env_for(os.environ["PATCHBAY_HOME"])
atexit.register(shutil.rmtree, os.environ["PATCHBAY_HOME"], ignore_errors=True)

from web.settings import *  # noqa: F403
from web.settings import DATABASES, HOME

# SQLite's is a file, so that threads share it as in real use.
DATABASES["default"]["TEST"] = {
    "NAME": postgres.name_for(HOME / "test") if postgres.EVERYWHERE else HOME / "test.sqlite3"
}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
