"""The URLs of the panel's health, its Security page, and the demo's faults."""

from django.urls import path

from web.panel.views import demo, health, security

of_cluster = [
    path("faults", demo.index, name="demo-faults"),
    path("faults/inject", demo.inject, name="demo-inject"),
    path("faults/clear", demo.clear, name="demo-clear"),
    path("faults/switches", demo.inject_into_switches, name="demo-switch-fault"),
]
of_panel = [
    path("healthz", health.healthz, name="healthz"),
    path("security", security.index, name="security"),
    path("security/rotate", security.rotate, name="security-rotate"),
    path("security/rotate-ssh", security.rotate_ssh_key, name="security-rotate-ssh"),
]
