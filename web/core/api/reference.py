"""The OpenAPI document as a page. It is drawn on the server, so it needs no script and nothing from elsewhere."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase

from tasks.jobs import registry
from web.core.prose import with_code

Schema = Mapping[str, Any]

BOUNDS = {
    "minimum": "from {}",
    "exclusiveMinimum": "above {}",
    "maximum": "up to {}",
    "maxLength": "up to {} long",
}


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    required: bool
    about: str


class Reference(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        document = api.get_openapi_schema()
        models = document["components"]["schemas"]
        tags: dict[str, list[dict[str, Any]]] = {tag["name"]: [] for tag in document["tags"]}
        for path, methods in document["paths"].items():
            for method, operation in methods.items():
                shown = _operation(operation, models) | {"method": method.upper(), "path": path}
                tags.setdefault(operation.get("tags", ["other"])[0], []).append(shown)
        context = {
            "paragraphs": map(with_code, document["info"]["description"].split("\n\n")),
            "tags": tags.items(),
            "kinds": [
                (
                    kind,
                    params.label,
                    params.role,
                    _fields(params.model_json_schema(), links=False),
                )
                for kind, params in registry.kinds().items()
            ],
            "models": [
                (name, _fields(model), _type(model)) for name, model in sorted(models.items())
            ],
            "base": request.build_absolute_uri(request.path.removesuffix("/docs")),
        }
        return render(request, "core/api/reference.html", context)


def _operation(operation: Schema, models: Schema) -> dict[str, Any]:
    def model_of(message: Schema) -> Any:
        schema = message.get("content", {}).get("application/json", {}).get("schema", {})
        return models[_name(schema)] if "$ref" in schema else schema

    status, answer = next(iter(operation["responses"].items()))
    body = model_of(operation.get("requestBody", {}))
    asked = [one for one in operation["parameters"] if one["in"] == "query"]
    return {
        "id": operation["operationId"],
        "summary": operation["summary"],
        "about": with_code(
            " ".join(part["description"] for part in (operation, body) if "description" in part)
        ),
        "query": [_field(one["name"], one["schema"], one["required"]) for one in asked],
        "body": _fields(body),
        "status": f"{status} {answer['description']}",
        "answer": _fields(model_of(answer)),
    }


def _fields(model: Schema, links: bool = True) -> list[Field]:
    required = model.get("required", ())
    return [
        _field(name, schema, name in required, links)
        for name, schema in model.get("properties", {}).items()
    ]


def _field(name: str, schema: Schema, required: bool, links: bool = True) -> Field:
    limits = [words.format(schema[key]) for key, words in BOUNDS.items() if key in schema]
    if schema.get("default") not in (None, "", [], {}):
        limits.append(f"`{json.dumps(schema['default'], default=str)}` unless given")
    about = [schema.get("description", ""), f"({', '.join(limits)})" if limits else ""]
    return Field(name, _type(schema, links), required, with_code(" ".join(about).strip()))


def _type(schema: Schema, links: bool = True) -> SafeString:
    if "$ref" in schema:
        return (
            format_html('<a href="#schema-{0}">{0}</a>', _name(schema))
            if links
            else escape(_name(schema))
        )
    choices = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    if choices:
        return mark_safe(" or ".join(_type(choice, links) for choice in choices))
    values = schema.get("enum") or ("const" in schema and [schema["const"]])
    if values:
        return escape(" | ".join(map(json.dumps, values)))
    if schema.get("type") == "array":
        return format_html(
            "list of {}", _type(schema.get("items") or schema.get("prefixItems", [{}])[0], links)
        )
    values = schema.get("additionalProperties")
    if isinstance(values, dict) and values:
        return format_html("map of {}", _type(values, links))
    return escape(schema.get("format") or schema.get("type", "anything"))


def _name(schema: Schema) -> str:
    return str(schema["$ref"]).rpartition("/")[2]
