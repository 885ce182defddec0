"""Explaining a text, and exporting a validation."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Router

from cluster import access
from cluster.validation.explain import explain
from web.core.api import answers, lookup
from web.core.api.shapes import Body, Json
from web.validation import bundles, exports

router = Router(tags=["explain"])


class Paste(Body):
    text: str


@router.post("/explain", response=answers.Explanation)
def explain_text(request: HttpRequest, body: Paste) -> Json:
    """Text that is not recognised is an answer too, with the verdict `error`."""
    access.require(request.user, "viewer")
    return explain(body.text).to_json()


@router.get("/clusters/{cluster}/report")
def get_report(
    request: HttpRequest,
    cluster: str,
    job: int | None = None,
    format: exports.Format = "json",
    identify: bool = False,
    wrapped: bool = False,
) -> HttpResponse:
    """The file itself; with `wrapped`, the JSON report with the file's text as its `document`."""
    made = exports.export(lookup.cluster(request, cluster), job, format, identify)
    return (
        JsonResponse(made.report.to_json() | {"document": made.document})
        if wrapped
        else made.as_download()
    )


@router.get("/clusters/{cluster}/bundle")
def get_bundle(
    request: HttpRequest, cluster: str, job: int | None = None, identify: bool = False
) -> HttpResponse:
    """A validation's raw, redacted facts, which `patchbay replay` judges again."""
    return bundles.download(lookup.cluster(request, cluster), job, identify)
