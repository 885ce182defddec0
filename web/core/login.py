"""The middleware that sends whoever has no login to the login page."""

from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django_htmx.http import HttpResponseClientRedirect

from web.core.api.guard import refuse_personal_key
from web.core.middleware import is_api, is_htmx


class LoginRequired(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponseBase | None:
        if is_api(request):  # it asks for a token itself, and refuses in JSON
            return None
        refusal = super().process_view(request, *view)
        if refusal and is_htmx(request):  # or the login form would land inside the page
            page = urlsplit(request.headers.get("HX-Current-URL", "/")).path
            return HttpResponseClientRedirect(redirect_to_login(page).url, status=401)
        return refusal and (refuse_personal_key(request) or refusal)
