"""Django's settings for logging in: throttling, and single sign-on."""

import os
from datetime import timedelta

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]

# Failures count against a name at an address, so nobody elsewhere can lock the owner out.
# Every lock ends by itself.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "web.team.throttle.counted_as"
AXES_LOCKOUT_CALLABLE = "web.team.throttle.answer"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False
AXES_SENSITIVE_PARAMETERS = [
    "username",
    "ip_address",
    "csrfmiddlewaretoken",
    "old",
    "again",
    "next",
]

OIDC_ISSUER = os.environ.get("PATCHBAY_OIDC_ISSUER", "").strip()
OIDC_CLIENT_ID = os.environ.get("PATCHBAY_OIDC_CLIENT_ID", "").strip()
OIDC_CLIENT_SECRET = os.environ.get("PATCHBAY_OIDC_CLIENT_SECRET", "").strip()
OIDC_NAME = os.environ.get("PATCHBAY_OIDC_NAME", "").strip() or "single sign-on"
