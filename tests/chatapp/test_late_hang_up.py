"""A client of /mcp that hangs up just as the last bytes of its result are due."""

from types import SimpleNamespace

from tests.support.unattended import MCP_HEADERS, RetryingClients


def test_the_client_either_reads_the_result_or_its_retry_joins_the_call(server, clerk):
    client = RetryingClients(SimpleNamespace(cluster=SimpleNamespace(nodes=[server])))
    for number in range(30):
        arguments = {"order_id": f"A{number}", "amount": 1}
        message = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "refund", "arguments": arguments},
        }
        reply = client.post("/mcp", message, 30, MCP_HEADERS | {"Prefer": "wait=0"})
        call = reply["result"]["_meta"]["countersign/call"]
        clerk.decide(call, "deny").raise_for_status()
        patience = 0.052 + number / 5000  # the server looks for the acknowledgement after 50 ms
        assert (client.by_mcp(arguments, patience) or client.by_mcp(arguments, 30)) == (call["id"], "denied")
