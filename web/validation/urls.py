"""The URLs of past validations, bandwidth, accepted warnings, reports and Explain."""

from django.urls import path

from web.validation.views import acceptances, bandwidth, explain, history, reports

of_cluster = [
    path("history", history.index, name="history"),
    path("compare", history.comparison, name="compare"),
    path("history/<int:pk>/baseline", history.choose_baseline, name="baseline-choose"),
    path("bandwidth", bandwidth.index, name="bandwidth"),
    path("accept", acceptances.accept, name="accept"),
    path("acceptances/<int:pk>/revoke", acceptances.revoke, name="acceptance-revoke"),
    path("jobs/<int:pk>/report", reports.report, name="report"),
    path("jobs/<int:pk>/bundle", reports.bundle, name="bundle"),
]
of_panel = [
    path("explain", explain.index, name="explain"),
    path("explain-text", explain.explain_text, name="explain-text"),
]
