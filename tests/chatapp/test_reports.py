import random
from collections import defaultdict
from datetime import timedelta

from django.db.models import Sum
from django.utils import timezone

from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import User
from chatapp.calls.models import ToolCall
from chatapp.conversations.models import Message
from chatapp.review.access import counter
from chatapp.review.lists.filters import ModelUseFilters, ToolUseFilters
from chatapp.usage import reports
from chatapp.usage.figures import number
from tests.support.history import History

WHOSE = [({}, {}), ({"group": "support"}, {"groups__name": "support"}), ({"user": "user1"}, {"username": "user1"})]


def headline(report, filters, data):
    form = filters(counter(Credential(User.objects.get(username="admin"))), data)
    assert form.is_valid()
    lines = report(form.scope()).headline.lines
    return defaultdict(lambda: "0", {each.label: each.text for _name, figures in lines for each in figures})


def test_over_any_period_a_dashboard_equals_the_messages_and_calls(site):
    History(users=4).write(conversations=100, days=400)
    chance = random.Random(1)
    for length in (0, 30, 91, 92, 93, 200, 420):
        for narrowed, users in WHOSE:
            until = timezone.now().date() - timedelta(chance.randrange(60))
            data = {"since": until - timedelta(length), "until": until, **narrowed}
            within = {
                "conversation__created_at__date__range": (data["since"], until),
                "conversation__user__in": User.objects.filter(**users),
            }
            tokens = Message.objects.filter(**within).aggregate(sum=Sum("input_tokens") + Sum("output_tokens"))["sum"]
            assert headline(reports.models, ModelUseFilters, data)["Tokens"] == number(tokens or 0)
            calls = ToolCall.objects.filter(batch__in=Message.objects.filter(**within).values("pk")).count()
            assert headline(reports.tools, ToolUseFilters, data)["Calls"] == number(calls)
