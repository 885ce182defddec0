"""The OpenAPI document, its page, and that it covers all that the pages do."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect
from pydantic import BaseModel

from tasks.jobs import registry
from tests.routes.twins import NO_TWIN, TWINS
from tests.support.addresses import patterns
from web.api import api


@pytest.fixture(scope="module")
def document():
    return api.get_openapi_schema()


@pytest.fixture(scope="module")
def operations(document):
    return {
        f"{method.upper()} {path.removeprefix('/api/v1')}": operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def test_all_that_the_pages_do_is_in_the_api(operations):
    pages = {
        pattern.name or route for route, pattern in patterns() if not route.startswith("/api/v1/")
    }
    assert sorted(pages - {*TWINS, *NO_TWIN}) == [], (
        "give each a route in the API, and name it in twins.py"
    )
    assert sorted({*TWINS, *NO_TWIN} - pages) == [], "twins.py names addresses that are gone"
    named = {
        twin.replace(" C", " /clusters/{cluster}")
        for twins in TWINS.values()
        for twin in twins.split(", ")
    }
    assert sorted(named - set(operations)) == []


def test_every_operation_is_named_tagged_and_says_how_it_refuses(document, operations):
    names = Counter(operation["operationId"] for operation in operations.values())
    assert [name for name, count in names.items() if count > 1] == []
    assert [route for route, operation in operations.items() if not operation.get("tags")] == []
    assert operations["GET /jobs"]["summary"] == "List jobs"
    assert all(
        "Refusal" in str(operation["responses"]["default"]) for operation in operations.values()
    )
    assert set(re.findall(r"#/components/schemas/([^']+)", str(document))) <= set(
        document["components"]["schemas"]
    )


def test_no_two_schemas_share_a_name(document):
    """One would silently stand for both."""

    def descendants(model):
        return {found for child in model.__subclasses__() for found in (child, *descendants(child))}

    names = Counter(
        model.__name__ for model in descendants(BaseModel) if model.__module__.startswith("web.")
    )
    assert [name for name in document["components"]["schemas"] if names[name] > 1] == []


def test_every_kind_of_job_has_its_parameters_described(document):
    schemas = document["components"]["schemas"]
    assert all(f"job.{kind}" in schemas for kind in registry.kinds())
    assert "full" in schemas["job.validate"]["properties"]


def test_the_page_works_under_the_content_policy(page):
    """The `page` fixture fails the test if the browser refuses anything."""
    page.goto("/api/v1/docs")
    page.locator("#operations-tag-clusters").click()
    page.locator("#operations-clusters-create_cluster .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    page.locator("textarea.body-param__text").fill('{"name": "tried"}')
    with page.expect_response("**/api/v1/clusters") as created:
        page.get_by_role("button", name="Execute").click()
    assert (created.value.status, created.value.json()["name"]) == (201, "tried")


@pytest.mark.parametrize(
    ("scheme", "colour"), [("light", "rgba(0, 0, 0, 0)"), ("dark", "rgb(28, 32, 34)")]
)
def test_the_page_follows_the_readers_theme(page, scheme, colour):
    page.goto("/api/v1/docs")
    page.emulate_media(color_scheme=scheme)
    expect(page.locator("html")).to_have_css("background-color", colour)
