"""The URLs of cables, address plans, growth, PFC and ECN, and switches."""

from django.urls import path

from web.network.views import addresses, cables, growth, lossless, switches

of_cluster = [
    path("cables", cables.index, name="cables"),
    path("add-cable", cables.add, name="cable-add"),
    path("cables/<str:end>", cables.detail, name="cable"),
    path("cables/<str:end>/remove", cables.remove, name="cable-remove"),
    path("network", addresses.index, name="network"),
    path("grow", growth.index, name="growth"),
    path("preview-lossless", lossless.preview, name="lossless-preview"),
    path("lossless/<int:pk>", lossless.change, name="lossless"),
    path("switches", switches.index, name="switches"),
    path("add-switch", switches.add, name="switch-add"),
    path("switches/<switch>/edit", switches.edit, name="switch-edit"),
    path(
        "switches/<switch>/certificate",
        switches.accept_certificate,
        name="switch-accept-certificate",
    ),
    path("switches/<switch>/remove", switches.remove, name="switch-remove"),
    path("switches/<switch>/plug", switches.plug, name="switch-plug"),
    path("switches/<switch>/unplug", switches.unplug, name="switch-unplug"),
    path("switches/<switch>/commands", switches.commands, name="switch-commands"),
    path("preview-switches", switches.preview, name="switch-preview"),
    path("switch-changes/<int:pk>", switches.change, name="switch-change"),
    path(
        "switch-changes/<int:pk>/<switch>", switches.change_commands, name="switch-change-commands"
    ),
]
