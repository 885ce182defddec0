"""The URLs of repairs and updates."""

from django.urls import path

from web.maintenance import views

of_cluster = [
    path("repairs", views.repairs, name="repairs"),
    path("preview-repair", views.preview_repair, name="repair-preview"),
    path("repairs/<int:pk>", views.repair, name="repair"),
    path("updates", views.waiting_updates, name="updates"),
]
