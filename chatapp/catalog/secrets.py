"""The stored secrets that are masked in results. It is all of them, since one tool may return another's in a log."""

import re

from agents.providers.models import SHORTEST_SECRET_KEY
from agents.tools.web.sending import header_secrets
from chatapp.accounts.models import Group, IdentityProvider, User
from chatapp.audit.versions import Config, current_config, once_a_version
from chatapp.catalog.models import Connection, GrantRecord, Provider, Settings, Tool, Toolset

# A shorter header, such as a version or an account's name, turns up in results for good reason.
SHORTEST_OF_ANOTHER = 12


TOKEN = re.compile(r"""(?:access|refresh)_token\\*"\s*:\s*\\*"([^"\\]+)""")  # in the OAuth client's nested JSON


def all_secrets(user: User | None) -> list[str]:
    return secrets_for(current_config(), user.pk) if user else shared_secrets(current_config())


def secrets_for(config: Config, user_id: int) -> list[str]:
    """The installation's, and this user's own. A colleague's key can be any words, and must not blank them out."""
    if not (own := connection_keys(config, user_id)):
        return shared_secrets(config)
    records = GrantRecord.objects.filter(connection__user=user_id)  # tokens are refreshed within a version
    tokens = TOKEN.findall(" ".join(records.values_list("value", flat=True)))
    return shared_secrets(config) + [each for each in own + tokens if len(each) >= SHORTEST_OF_ANOTHER]


@once_a_version
def connection_keys(config: Config, user_id: int) -> list[str]:
    return list(Connection.objects.filter(user=user_id).values_list("key", flat=True))


@once_a_version
def shared_secrets(config: Config) -> list[str]:
    providers = list(Provider.objects.all())
    keys = [each.api_key for each in providers if len(each.api_key) >= SHORTEST_SECRET_KEY]
    others = [each for pair in Group.objects.values_list("webhook_url", "webhook_secret") for each in pair]
    others += IdentityProvider.objects.values_list("client_secret", flat=True)
    for toolset in Toolset.objects.exclude(secret="", secret_variables="", client_secret=""):
        others += [toolset.secret, toolset.client_secret, *toolset.variable_secrets.values()]
    others += Settings.objects.values_list("smtp_password", "smtp_client_secret").get()
    keys += [each for each in others if len(each) >= SHORTEST_OF_ANOTHER]
    senders: list[Tool | Provider | Settings] = [
        *Tool.objects.exclude(secret_headers="").only("secret_headers"),
        *providers,
    ]
    senders += Settings.objects.only("siem_headers")
    return keys + sorted(
        {each for sender in senders for each in header_secrets(sender.headers) if len(each) >= SHORTEST_OF_ANOTHER}
    )
