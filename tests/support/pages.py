"""Signed-in visitors, without the wait for a password's hash."""

import html
import re
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.test import Client

from chatapp.accounts.models import User

GUARDED = re.compile(r"/admin/(.+/(change|delete|preview|undo)|grid|retention)/|/settings/(routines/(\d+|new))?")


def session_of(username):
    user, session = User.objects.get(username=username), SessionStore()
    session[auth.SESSION_KEY], session[auth.HASH_SESSION_KEY] = str(user.pk), user.get_session_auth_hash()
    session[auth.BACKEND_SESSION_KEY] = settings.AUTHENTICATION_BACKENDS[0]
    session.create()
    return session


class Visitor(Client):
    def post(self, path, data=None, *args, **options):
        """Where a test gives a form's values by hand, it first opens the page for its `seen`, as a person would."""
        is_form = isinstance(data, dict | None) and not args and "content_type" not in options
        if is_form and "seen" not in (data or {}) and GUARDED.fullmatch(urlsplit(path).path):
            data = {**(data or {}), **self.seen_in(self.get(path, secure=options.get("secure", False)))}
        elif is_form and data and data.get("action") == "delete_selected" and "post" in data and "seen" not in data:
            data = data | self.seen_in(super().post(path, {key: data[key] for key in data.keys() - {"post"}}))
        return super().post(path, data, *args, **options)

    def seen_in(self, page):
        found = re.search(r'name="seen" value="([^"]*)"', page.text)
        return {"seen": html.unescape(found[1])} if found else {}


def visitor(username=None, **options):
    client = Visitor(headers={"Host": "localhost"}, **options)
    if username:
        client.cookies[settings.SESSION_COOKIE_NAME] = session_of(username).session_key
    return client
