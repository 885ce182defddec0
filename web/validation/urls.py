"""The URLs of past validations, bandwidth, accepted warnings, reports and Explain."""

from django.urls import path

from web.validation import views

of_cluster = [
    path("history", views.history, name="history"),
    path("compare", views.comparison, name="compare"),
    path("history/<int:pk>/baseline", views.choose_baseline, name="baseline-choose"),
    path("bandwidth", views.bandwidth, name="bandwidth"),
    path("accept", views.accept, name="accept"),
    path("acceptances/<int:pk>/revoke", views.revoke, name="acceptance-revoke"),
    path("jobs/<int:pk>/report", views.report, name="report"),
    path("jobs/<int:pk>/bundle", views.bundle, name="bundle"),
]
of_panel = [
    path("explain", views.explain_page, name="explain"),
    path("explain-text", views.explain_text, name="explain-text"),
]
