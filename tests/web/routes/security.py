from tests.web.routes import each

ROUTES = [
    *each("account", "GET /api/v1/limits"),
    *each(
        "panel",
        """
        GET /security
        POST /security/rotate
        GET /api/v1/vault
        POST /api/v1/vault/rotate
        """,
    ),
]
