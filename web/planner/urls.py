"""The URLs of the planner and of cluster files."""

from django.urls import path

from web.planner import views

of_cluster = [
    path("file", views.export, name="cluster-export"),
    path("planned/match", views.match, name="planned-match"),
    path("planned/drop", views.drop, name="planned-drop"),
]
of_panel = [
    path("planner", views.index, name="planner"),
    path("planner/sheet", views.sheet, name="planner-sheet"),
    path("planner/files", views.files, name="planner-files"),
    path("planner/create", views.create, name="planner-create"),
    path("import-cluster", views.import_file, name="cluster-import"),
]
