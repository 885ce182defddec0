"""The panel's addresses, read from its URL patterns, so that a test of them all needs no list."""

from django.urls import URLResolver

from web import urls


def patterns(entries=urls.urlpatterns, prefix="/"):
    """Each whole route with its pattern."""
    for entry in entries:
        if isinstance(entry, URLResolver):
            yield from patterns(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern), entry
