"""A page's forms, sent as a browser would send them."""

from urllib.parse import urljoin

import lxml.html


class Form:
    def __init__(self, browser, page, element):
        self.browser, self.page, self.element = browser, page, element
        self.action = urljoin(page, element.get("action") or "")
        self.values = {}
        for empty in element.xpath(".//input[not(@value or @type='checkbox' or @type='file')]"):
            empty.value = ""
        for name, value in element.form_values():
            is_text = element.xpath(".//textarea[@name=$name]", name=name)
            self.values.setdefault(name, []).append(
                value.removeprefix("\n").replace("\n", "\r\n") if is_text else value
            )

    def send(self, changes=None, **more):
        """None unticks a box."""
        values = {name: value for name, value in (self.values | (changes or {}) | more).items() if value is not None}
        return self.browser.post(self.action, values, headers={"Referer": f"http://localhost{self.page}"})

    def again(self, reply):
        """The same form, in the page that has come back."""
        return next(form for form in forms_in(self.browser, self.page, reply) if form.values.keys() & {"seen", "kept"})


def forms_in(browser, page, reply):
    return [Form(browser, page, form) for form in lxml.html.fromstring(reply.text).forms if form.method == "POST"]


def open_form(browser, page, having="seen"):
    """The first that has a control of this name."""
    forms = forms_in(browser, page, browser.get(page))
    return next(form for form in forms if form.element.xpath(".//*[@name=$name]", name=having))


def words_of(reply):
    return " ".join(lxml.html.fromstring(reply.text).text_content().split())


def following(browser, reply):
    """The words of the page to which the reply leads."""
    assert reply.status_code == 302, lxml.html.fromstring(reply.text).xpath("//*[contains(@class, 'error')]//text()")
    return words_of(browser.get(reply["Location"], follow=True))
