"""Completes the OpenAPI document that Ninja reads off the routes, and shows it as a page."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI, Swagger
from ninja.operation import Operation
from pydantic.json_schema import models_json_schema

from tasks.jobs import registry
from web.core.api.guard import GuardedAPI
from web.core.api.schemas import Refusal
from web.core.middleware import CONTENT_POLICY

REFERENCE = "#/components/schemas/{model}"
DESCRIPTION = """\
Send `Authorization: Bearer TOKEN`, or a browser session and, for a change, its `X-CSRFToken`.
Bodies are JSON objects.

A list that can grow takes `limit` and `cursor`.
It gives `next`: the `cursor` of the following page, or null.

Every refusal is a `Refusal`. Its status is 400 (bad input), 401 (no login), 403 (too low a role),
404 (no such thing, or not yours to see), 405, 409 (busy, reserved or edited meanwhile),
413 (too large), 429 (too fast) or 500.

The parameters of each kind of job are among the schemas, as `job.KIND`."""


class SwaggerPage(Swagger):
    """Ninja's page, with the CSRF token that a session needs for "Try it out"."""

    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        settings = self.settings | {"url": self.get_openapi_url(api, kwargs)}
        page = render(request, "core/api_docs.html", {"settings": settings})
        # Its style sheet holds its icons.
        page["Content-Security-Policy"] = f"{CONTENT_POLICY}; img-src 'self' data:"
        return page


class DocumentedAPI(GuardedAPI):
    def __init__(self, **options: Any) -> None:
        page = SwaggerPage({"docExpansion": "none", "filter": True})
        super().__init__(docs=page, description=DESCRIPTION, **options)

    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, *args: Any, **options: Any) -> Any:
        schema = super().get_openapi_schema(*args, **options)
        schema["security"] = [{"token": []}]
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        refusal = {"application/json": {"schema": {"$ref": REFERENCE.format(model="Refusal")}}}
        for methods in schema["paths"].values():
            for operation in methods.values():
                operation["summary"] = operation["summary"].capitalize()
                operation["responses"]["default"] = {"description": "Refused", "content": refusal}
        models = schema["components"]["schemas"]
        _, refusal_models = models_json_schema([(Refusal, "serialization")], ref_template=REFERENCE)
        models |= refusal_models["$defs"]
        for name, kind in registry.kinds().items():
            models[f"job.{name}"] = kind.model_json_schema() | {"title": f"job.{name}"}
        models["NewJob"]["properties"]["kind"]["enum"] = list(registry.kinds())
        return schema
