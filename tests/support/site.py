"""An installation that a test configures as an operator would."""

import io
import json
import os
import textwrap
from unittest.mock import patch

from django.core.management import call_command

from chatapp.accounts.credentials import issue_token
from chatapp.accounts.models import User
from chatapp.audit.versions import new_version
from chatapp.catalog.models import Provider, Tool
from tests.support.client import Client
from tests.support.peers import API_KEY

os.environ["TEST_API_KEY"] = API_KEY

ORDER = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}, "amount": {"type": "number"}},
    "required": ["order_id", "amount"],
}
REFUND = {"order_id": "A1", "amount": 20}


class Site:
    def __init__(self, folder, model, service):
        self.folder, self.model, self.service, self.server = folder, model, service, None

    def furnish(self):
        """A model, the tool `refund` at `ask` for the group `support`, and one user for each role."""
        self.add_model("glm-5.3", "zai")
        self.apply("""
            [users.clerk]
            groups = ["support"]
            [users.colleague]
            groups = ["support"]
            [users.signer]
            groups = ["finance"]
            email = "signer@example.com"
            [users.admin]
            admin = true
            [users.reviewer]
            reviewer = true
        """)
        self.tool("refund")

    def point_here(self):
        """What `furnish` made for another test's model and service."""
        Provider.objects.update(base_url=f"{self.model.url}/v1")
        Tool.objects.filter(name="refund").update(url=f"{self.service.url}/orders/{{order_id}}/refund")
        new_version()

    def apply(self, toml, *options):
        """As the command does, less its look for migrations, which takes longer than the rest."""
        (self.folder / "site.toml").write_bytes(toml if isinstance(toml, bytes) else textwrap.dedent(toml).encode())
        with patch("chatapp.operations.management.commands.apply.prepare"):
            call_command("apply", *options, self.folder / "site.toml", stdout=(output := io.StringIO()))
        return output.getvalue()

    def add_model(self, name, preset, **keys):
        """On the scripted model's socket, as the default."""
        keys = "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())
        provider = (
            f'[providers.{preset}]\npreset = "{preset}"\nbase_url = "{self.model.url}/v1"\napi_key_env = "TEST_API_KEY"'
        )
        self.apply(f'{provider}\n[models."{name}"]\nprovider = "{preset}"\ndefault = true\n{keys}')

    def tool(self, name, level="ask", parameters=ORDER, **keys):
        """An HTTP tool on the test's service, for the group `support`."""
        defaults = {"description": "Acts on an order.", "method": "POST", "parameters": json.dumps(parameters)}
        keys = defaults | {"url": f"{self.service.url}/orders/{{order_id}}/{name}"} | keys
        self.apply(f"[tools.{name}]\n" + "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items()))
        if level:
            self.permit(name, level, group="support")

    def python_tools(self, source, **levels):
        """A toolset named `py`, whose module is named after the test."""
        module = f"tools_{self.folder.name}"
        imports = (
            "import asyncio, sys, time\nfrom pathlib import Path\nfrom agents.tools import Context, ToolError, tool\n"
        )
        (self.folder / f"{module}.py").write_text(imports + textwrap.dedent(source))
        self.apply(f'[toolsets.py]\nmodule = "{module}"')
        for name, level in levels.items():
            self.permit(f"py_{name}", level)

    def permit(self, tool, level, **subject):
        keys = {"tool": tool, "level": level, **subject}
        self.apply("[[permissions]]\n" + "\n".join(f'{key} = "{value}"' for key, value in keys.items()))

    def rule(self, when, level="countersign", name="large", tool="refund", **keys):
        keys = (
            {"name": name, "tool": tool, "when": when, "level": level}
            | ({"approvers": "finance"} if level == "countersign" else {})
            | keys
        )
        return self.apply("[[rules]]\n" + "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items()))

    def client(self, username, *scopes):
        return Client(self.server, issue_token(User.objects.get(username=username), scopes))
