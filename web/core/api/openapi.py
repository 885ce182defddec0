"""The OpenAPI document: what Ninja reads off the routes, with what holds for all of them."""

from typing import Any

from ninja.operation import Operation
from pydantic.json_schema import models_json_schema

from tasks.jobs import registry
from web.core.api.answers import Refusal
from web.core.api.guard import GuardedAPI
from web.core.api.reference import Reference

REFERENCE = "#/components/schemas/{model}"
DESCRIPTION = """\
Send `Authorization: Bearer TOKEN`, or a browser session and, for a change, its `X-CSRFToken`. Bodies are JSON objects.

A list that can grow takes `limit` and `cursor`, and gives `next`: the `cursor` of the following page, or null.

Every refusal is a `Refusal`. Its status is 400 (bad input), 401 (no login), 403 (too low a role), 404 (no such thing, \
or not yours to see), 405, 409 (busy, reserved or edited meanwhile), 413 (too large), 429 (too fast) or 500."""


class DescribedAPI(GuardedAPI):
    def __init__(self, **options: Any) -> None:
        super().__init__(docs=Reference(), description=DESCRIPTION, **options)

    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, *args: Any, **options: Any) -> Any:
        schema = super().get_openapi_schema(*args, **options)
        operations = [
            operation for methods in schema["paths"].values() for operation in methods.values()
        ]
        refused = {
            "application/json": {"schema": {"$ref": REFERENCE.format(model=Refusal.__name__)}}
        }
        for operation in operations:
            if operation["summary"].lower() == (
                words := operation["operationId"].replace("_", " ")
            ):
                operation["summary"] = words.capitalize()
            operation["responses"]["default"] = {"description": "Refused", "content": refused}
        schema["tags"] = [
            {"name": tag}
            for tag in dict.fromkeys(t for op in operations for t in op.get("tags", ()))
        ]
        models = schema["components"]["schemas"]
        models |= models_json_schema([(Refusal, "serialization")], ref_template=REFERENCE)[1][
            "$defs"
        ]
        models["NewJob"]["properties"]["kind"]["enum"] = sorted(registry.kinds())
        return schema
