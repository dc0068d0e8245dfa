"""“Try it”: a call that its user has written. It passes the gate like a model's, and belongs to no conversation."""

from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.accounts.models import User
from chatapp.audit.versions import current_config
from chatapp.calls import gate
from chatapp.calls.intake import Wanted
from chatapp.calls.locking import LoneCaller
from chatapp.calls.models import Batch, Origin, ToolCall
from chatapp.catalog import cached
from chatapp.common.errors import TooMany
from chatapp.db.transactions import writing


def try_tool(user: User, name: str, raw_arguments: str) -> ToolCall:
    with writing():
        config, since = current_config(), timezone.now() - timedelta(minutes=1)
        recent = ToolCall.objects.filter(user=user, created_at__gt=since, conversation_id=None)
        if recent.count() >= (limit := cached.settings(config).max_messages_per_minute):
            raise TooMany(_("The limit is %(limit)s messages a minute. Wait a little.") % {"limit": limit})
        batch = Batch(user=user, origin=Origin.TRIAL, context=_("Try %(tool)s") % {"tool": name})
        return gate.submit(config, batch, [Wanted(name, raw_arguments)], LoneCaller())[0]
