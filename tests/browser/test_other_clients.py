import re

from playwright.sync_api import expect

from chatapp.accounts.credentials import from_token
from tests.support.consenting import OAuthClient
from tests.support.peers import Service


def test_a_user_allows_a_client_makes_a_token_and_revokes_both(open_page, server, check):
    page = open_page(server.url, "clerk")
    with Service() as editor:
        client = OAuthClient(redirect_uri=f"{editor.url}/callback", client_name="Visual Studio Code")
        page.goto(client.page(resource=f"{server.url}/mcp"))
        expect(page.get_by_text("a program on this computer")).to_be_visible()
        check(page, "consent")
        with page.expect_request(f"{editor.url}/callback?*") as returned:
            page.get_by_role("button", name="Allow this client").click()
        page.wait_for_url(f"{editor.url}/callback?*")
    client.redeem(re.search(r"code=([^&]+)", returned.value.url)[1])
    assert from_token(client.access_token)
    page.goto("/settings/")
    page.get_by_role("link", name="Connect or revoke a client").click()
    expect(page.get_by_role("row", name="Visual Studio Code")).to_contain_text("last used")
    expect(page.get_by_text(f"--scope user countersign {server.url}/mcp")).to_be_visible()
    check(page, "other clients")
    page.get_by_label("Name").fill("Laptop_" + "w" * 90)
    page.get_by_role("button", name="Make a token").click()
    secret = page.get_by_role("status").locator("code").inner_text()
    page.get_by_text("VS Code", exact=True).click()
    check(page, "a client's new token")
    assert from_token(secret)
    for name in ("Laptop", "Visual Studio Code"):
        page.get_by_role("row", name=name).get_by_role("button", name="Revoke").click()
        expect(page.get_by_role("row", name=name)).to_have_count(0)
    assert (from_token(secret), from_token(client.access_token)) == (None, None)
