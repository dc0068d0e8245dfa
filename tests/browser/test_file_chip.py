from email.message import EmailMessage

from playwright.sync_api import expect

from tests.browser.test_drafts import attach
from tests.support import documents
from tests.support.browsing import button, say
from tests.support.streams import answer


def test_a_chip_shows_what_the_model_gets_and_what_is_left_out(page, model, check):
    mail = EmailMessage()
    mail["From"] = "buyer@example.com"
    mail.set_content("The lamp is <b>broken</b>.")
    mail.add_attachment(documents.png(), "image", "png", filename="lamp.png")
    mail.add_attachment(documents.encrypted_pdf(), "application", "pdf", filename="bill.pdf")
    attach(page, "message-composer", "complaint.eml", mail.as_bytes())
    label = "Read with 1 picture · see what is left out"
    expect(button(page.locator("attachment-tray"), label)).to_be_visible()
    check(page, "file-chip")
    model.script(answer())
    say(page, "What happened?")
    button(page.locator("user-message"), label).click()
    dialog = page.get_by_role("dialog", name="What the model gets")
    expect(dialog).to_contain_text("bill.pdf is encrypted")
    expect(dialog.locator("pre")).to_contain_text("The lamp is <b>broken</b>.")
    expect(dialog.get_by_role("figure", name="lamp.png").locator("img")).to_have_js_property("naturalWidth", 40)
    check(page, "file-dialog")
