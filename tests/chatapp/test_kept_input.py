"""A secret or a file that is kept from a refused form gives way to a later choice."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from chatapp.accounts.models import Group
from chatapp.catalog.models import Provider, Toolset
from tests.chatapp.test_forms import page_of
from tests.chatapp.test_toolsets import document
from tests.support.forms import following, open_form, words_of
from tests.support.pages import visitor
from tests.support.peers import API_KEY, Response


@pytest.fixture
def admin(site):
    return visitor("admin")


@pytest.mark.parametrize(
    ("choice", "stored"), [({}, "sk-typed"), ({"remove_secret": "on"}, ""), ({"key-discard": "on"}, API_KEY)], ids=str
)
def test_a_kept_key_is_stored_unless_it_is_removed_or_discarded(admin, choice, stored):
    form = open_form(admin, page_of(Provider.objects.get()))
    refused = form.send(name="", key="sk-typed")
    following(admin, form.again(refused).send(choice, name="zai"))
    assert Provider.objects.get().api_key == stored


def test_a_kept_file_is_named_and_gives_way_to_an_address(admin, service):
    form = open_form(admin, "/admin/catalog/toolset/add/?kind=openapi", "upload")
    refused = form.send(name="shop!", upload=SimpleUploadedFile("<wrong>.json", document(service.url).encode()))
    service.script(Response([document(service.url).encode()]))
    following(admin, form.again(refused).send(name="shop", address=f"{service.url}/openapi.json"))
    assert Toolset.objects.get(name="shop").openapi == f"{service.url}/openapi.json"
    assert "The file “<wrong>.json” is kept" in words_of(refused)


def test_a_kept_file_still_replaces_an_address_that_was_there_before(admin, site, service):
    service.script(Response([document(service.url).encode()]))
    site.apply(f'toolsets.shop.openapi = "{service.url}/openapi.json"')
    form = open_form(admin, page_of(Toolset.objects.get(name="shop")))
    refused = form.send(base_url="wrong", upload=SimpleUploadedFile("new.json", document(service.url).encode()))
    following(admin, form.again(refused).send(base_url=service.url))
    assert Toolset.objects.get(name="shop").openapi == "(new.json)"


def test_a_webhook_that_was_given_without_its_secret_can_be_withdrawn(admin):
    form = open_form(admin, page_of(Group.objects.get(name="finance")))
    refused = form.send(url="https://hooks.example.com/x", notify_by_email="on")
    assert "needs a signing secret" in words_of(refused)
    assert 'name="url-discard"' in refused.text
    following(admin, form.again(refused).send({"url-discard": "on"}))
    assert Group.objects.get(name="finance").channels == ["email"]
