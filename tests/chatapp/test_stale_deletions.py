"""A deletion takes only what its user saw, and an edit of a row that has gone is named."""

import pytest

from chatapp.catalog.models import Tool
from chatapp.permissions.models import Permission
from tests.support.forms import following, forms_in, open_form, words_of
from tests.support.pages import visitor


@pytest.fixture
def admin(site):
    return visitor("admin", enforce_csrf_checks=True)


@pytest.fixture
def tool(site):
    return Tool.objects.get(name="refund")


def levels():
    return list(Permission.objects.filter(tool__name="refund").values_list("level", flat=True))


def confirmation(admin, row, way):
    listing = f"/admin/{row._meta.app_label}/{row._meta.model_name}/"
    if way == "alone":
        return open_form(admin, f"{listing}{row.pk}/delete/", "post")
    asked = open_form(admin, listing, "action").send(action="delete_selected", _selected_action=row.pk, index=0)
    return next(form for form in forms_in(admin, listing, asked) if "post" in form.values)


def test_a_row_that_has_become_a_denial_is_deleted_only_when_ticked_again(admin, site, tool):
    form = open_form(admin, f"/admin/catalog/tool/{tool.pk}/change/", "title")
    site.permit("refund", "deny", group="support")
    reply = form.send({"permission_set-0-DELETE": "on"})
    assert levels() == ["deny"]
    assert "This was not deleted, since someone has changed it" in words_of(reply)
    assert "permission_set-0-DELETE" not in form.again(reply).values
    form.again(reply).send({"permission_set-0-DELETE": "on"})
    assert levels() == []


@pytest.mark.parametrize("way", ["alone", "in bulk"])
def test_a_confirmation_does_not_delete_a_permission_that_has_become_a_denial(admin, site, tool, way):
    form = confirmation(admin, tool.permission_set.get(), way)
    site.permit("refund", "deny", group="support")
    words = following(admin, form.send())
    assert levels() == ["deny"]
    assert "after you opened the page: refund · group support." in words
    confirmation(admin, tool.permission_set.get(), way).send()
    assert levels() == []


@pytest.mark.parametrize("way", ["alone", "in bulk"])
def test_a_confirmation_does_not_take_along_a_denial_that_it_did_not_list(admin, site, tool, way):
    form = confirmation(admin, tool.permission_set.get().group, way)
    site.permit("current_time", "deny", group="support")
    assert "current_time · group support" in following(admin, form.send())
    assert Permission.objects.filter(group__name="support").count() == 2


@pytest.mark.parametrize("edited", [True, False])
def test_a_row_that_has_gone_is_named_if_its_user_had_edited_it(admin, site, tool, edited):
    form = open_form(admin, f"/admin/catalog/tool/{tool.pk}/change/", "title")
    tool.permission_set.get().delete()
    site.permit("refund", "allow", group="support")
    words = words_of(form.send({"permission_set-0-level": "deny" if edited else "ask"}))
    assert levels() == ["allow"]
    assert ("Group: support; Level: deny: never" in words) is edited
    assert ("their changes and yours" in words) is not edited
