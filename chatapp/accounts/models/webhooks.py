"""The forms in which a group's webhook can be told of its calls, and the addresses that give the form away."""

import re

from django.db import models
from django.utils.translation import gettext_lazy as _


class WebhookFormat(models.TextChoices):
    GENERIC = "generic", _("Generic, with a signature")
    SLACK = "slack", "Slack"
    TEAMS = "teams", "Microsoft Teams"
    FEISHU = "feishu", _("Feishu or Lark")
    DINGTALK = "dingtalk", _("DingTalk")
    WECOM = "wecom", _("WeCom")


ADDRESSES = {
    WebhookFormat.SLACK: r"hooks\.slack(-gov)?\.com/services/",
    WebhookFormat.TEAMS: r"[\w.-]+\.(api\.powerplatform|webhook\.office)\.com(:443)?/",
    WebhookFormat.FEISHU: r"open\.(feishu\.cn|larksuite\.com)/open-apis/bot/v2/",
    WebhookFormat.DINGTALK: r"oapi\.dingtalk\.(com|io)/robot/send",
    WebhookFormat.WECOM: r"qyapi\.weixin\.qq\.com/cgi-bin/webhook/send",
}


def format_at(url: str) -> WebhookFormat:
    known = (name for name, start in ADDRESSES.items() if re.match(f"(?i)https://{start}", url))
    return next(known, WebhookFormat.GENERIC)
