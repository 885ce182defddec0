"""Cables, as the API shows them."""

from ninja import Field, Schema


class Cable(Schema):
    id: int
    ends: list[str] = Field(
        validation_alias="as_wiring.to_json", examples=[["spark1:0", "spark2:1"]]
    )
