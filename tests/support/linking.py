"""Tools that can be the preview and the undo of `refund`."""

from chatapp.catalog.models import Tool


def takes(*required, **optional):
    properties = {name: {"type": "string"} for name in required} | {
        name: {"type": kind} for name, kind in optional.items()
    }
    return {"type": "object", "properties": properties, "required": list(required)}


LINKS = """
    [tools.refund]
    preview = { tool = "look_up", arguments = { order_id = "args.order_id" }, show = ["total", "refunded"] }
    undo = { tool = "void", arguments = { refund_id = "result.id" } }
"""
ORDER_RECORD = {"total": 120, "refunded": 15, "customer": {"name": "Ada <b>"}, "lines": [{"sku": "MUG-1"}]}


def add_tools(site):
    """`look_up` at `allow` and `void` at `ask`, both for the group `support`."""
    site.tool("look_up", "allow", takes("order_id", view="string"), method="GET")
    site.tool("void", "ask", takes("refund_id", amount="number"), url=f"{site.service.url}/refunds/{{refund_id}}/void")


def tool(name="refund"):
    return Tool.objects.get(name=name)
