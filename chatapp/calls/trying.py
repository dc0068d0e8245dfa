"""“Try it”: a call that its user has written. It passes the gate like a model's, and belongs to no conversation."""

import time
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.audit.versions import current_config
from chatapp.calls import gate
from chatapp.calls.intake import Wanted
from chatapp.calls.locking import LoneCaller
from chatapp.calls.models import Batch, Origin, ToolCall
from chatapp.calls.queues import IN_QUEUE
from chatapp.catalog import cached
from chatapp.common.errors import TooMany
from chatapp.db.transactions import writing

POLL_SECONDS = 0.1


def try_tool(user: User, name: str, raw_arguments: str, *, must_only_read: bool = False) -> ToolCall:
    """Raises TooMany. With `must_only_read`, the call is blocked if the tool changes data by now."""
    with writing():
        config, since = current_config(), timezone.now() - timedelta(minutes=1)
        tries = ToolCall.objects.filter(user=user, created_at__gt=since, batch__origin=Origin.TRIAL).count()
        if tries >= (limit := cached.settings(config).max_messages_per_minute):
            raise TooMany(_("The limit is %(limit)s messages a minute. Wait a little.") % {"limit": limit})
        batch = Batch(user=user, origin=Origin.TRIAL, context=_("Try %(tool)s") % {"tool": name})
        tool, bar = cached.tools_by_name(config).get(name), None
        if must_only_read and tool and not tool.only_reads:
            bar = Phrase("This tool changes data, so it cannot be a preview.")
        return gate.submit(config, batch, [Wanted(name, raw_arguments, bar=bar)], LoneCaller())[0]


def wait_for(call: ToolCall, seconds: float) -> ToolCall:
    """The call as it is once it has ended or waits for a person, or else after so long. Any node may be running it."""
    deadline, under_way = time.monotonic() + seconds, ToolCall.objects.filter(pk=call.pk, status__in=IN_QUEUE)
    while under_way.exists() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return ToolCall.objects.filter(pk=call.pk).first() or call
