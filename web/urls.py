"""Collects every feature's URLs. Each needs a login unless its view says otherwise.

A feature's `urls.py` lists them as `of_panel`, and as `of_cluster` for those under a cluster's.
"""

from django.urls import include, path

from web import features
from web.api import api
from web.core.middleware import API_PREFIX

handler400 = "web.panel.views.errors.bad_request"
handler500 = "web.panel.views.errors.server_error"

urlpatterns = [path(API_PREFIX, api.urls)]
for module in features.modules("urls"):
    urlpatterns.append(path("", include(getattr(module, "of_panel", []))))
    urlpatterns.append(path("clusters/<str:name>/", include(getattr(module, "of_cluster", []))))
