"""Stored recipes, as the API shows them."""

from datetime import datetime

from ninja import Schema

from web.core.api.schemas import Name


class Recipe(Schema):
    name: str
    approved: bool
    saved_at: datetime
    saved_by: Name | None
