"""The URLs of the Connect and Usage pages. `/v1` is answered before Django."""

from django.urls import path

from web.gateway import views

of_panel = [
    path("connect", views.connect, name="connect"),
    path("connect/certificate", views.download_certificate, name="certificate"),
    path("connect/set-alias", views.set_alias, name="alias-set"),
    path("connect/remove-alias", views.remove_alias, name="alias-remove"),
    path("usage", views.show_usage, name="usage"),
    path("usage/export", views.export_usage, name="usage-export"),
]
