"""Builds the HTTP API, version 1, from every feature's routes."""

from web import features
from web.core.api import errors
from web.core.api.guard import StrictParser
from web.core.api.openapi import DocumentedAPI

api = DocumentedAPI(title="Patchbay", version="1", urls_namespace="api", parser=StrictParser())
errors.install_handlers(api)
for module in features.modules("api"):
    api.add_router("", module.router)
