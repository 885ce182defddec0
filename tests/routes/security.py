from tests.routes import each

ROUTES = [
    *each("account", "GET /api/v1/limits\nGET /api/v1/health"),
    *each(
        "panel",
        """
        GET /security
        POST /security/rotate
        POST /security/rotate-ssh
        GET /api/v1/ssh-key
        POST /api/v1/ssh-key/rotate
        GET /api/v1/vault
        POST /api/v1/vault/rotate
        """,
    ),
]
JOBS = {"install_key": "admin"}
