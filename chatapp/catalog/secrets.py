"""Any tool's result may hold another's secret, in a log line, say."""

import re

from agents.providers.models import SHORTEST_SECRET_KEY
from agents.tools.sending import header_secrets
from chatapp.accounts.models import Group, IdentityProvider, User
from chatapp.catalog.models import Connection, GrantRecord, Provider, Settings, Tool, Toolset

# A shorter header, such as a version or an account's name, turns up in results for good reason.
SHORTEST_OF_ANOTHER = 12


TOKEN = re.compile(r"""(?:access|refresh)_token\\*"\s*:\s*\\*"([^"\\]+)""")  # in the OAuth client's nested JSON


def all_secrets(user: User | None) -> list[str]:
    """The installation's, and this user's own. A colleague's key can be any words, and must not blank them out."""
    keys = [key for key in Provider.objects.values_list("api_key", flat=True) if len(key) >= SHORTEST_SECRET_KEY]
    others = [each for pair in Group.objects.values_list("webhook_url", "webhook_secret") for each in pair]
    others += IdentityProvider.objects.values_list("client_secret", flat=True)
    others += Connection.objects.filter(user=user).exclude(key="").values_list("key", flat=True)
    others += TOKEN.findall(" ".join(GrantRecord.objects.filter(connection__user=user).values_list("value", flat=True)))
    for toolset in Toolset.objects.exclude(secret="", secret_variables=""):
        others += [toolset.secret, *toolset.variables.values()]
    keys += [each for each in [*others, Settings.objects.get().smtp_password] if len(each) >= SHORTEST_OF_ANOTHER]
    tools = Tool.objects.exclude(secret_headers="").only("secret_headers")
    return keys + sorted(
        {each for tool in tools for each in header_secrets(tool.headers) if len(each) >= SHORTEST_OF_ANOTHER}
    )
