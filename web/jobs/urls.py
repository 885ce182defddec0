"""The URLs of jobs."""

from django.urls import path

from web.jobs import views

of_cluster = [
    path("jobs", views.of_cluster, name="cluster-jobs"),
    path("start/<str:kind>", views.start, name="start"),
]
of_panel = [
    path("jobs", views.index, name="jobs"),
    path("jobs/<int:pk>", views.detail, name="job"),
    path("jobs/<int:pk>/log", views.log, name="job-log"),
    path("jobs/<int:pk>/earlier", views.earlier, name="job-earlier"),
    path("jobs/<int:pk>/cancel", views.cancel, name="job-cancel"),
    path("jobs/<int:pk>/delete", views.delete, name="job-delete"),
]
