"""The URLs of clusters, their nodes, and the set-up wizard."""

from django.urls import path

from web.nodes.views import clusters, nodes, wizard

of_cluster = [
    path("", clusters.overview, name="cluster"),
    path("settings", clusters.settings, name="cluster-settings"),
    path("describe", clusters.describe, name="cluster-describe"),
    path("delete", clusters.delete, name="cluster-delete"),
    path("setup", wizard.resume, name="setup"),
    path("setup/<str:step>", wizard.step, name="step"),
    path("nodes", nodes.index, name="nodes"),
    path("nodes/<str:node>", nodes.detail, name="node"),
    path("nodes/<str:node>/edit", nodes.edit, name="node-edit"),
    path("nodes/<str:node>/accept-key", nodes.accept_key, name="node-accept-key"),
]
of_panel = [
    path("", clusters.index, name="clusters"),
    path("add-cluster", clusters.create, name="cluster-add"),
]
