import re

from chatapp.accounts.models import User
from tests.support.forms import words_of
from tests.support.pages import visitor


def test_inviting_a_deactivated_account_says_to_activate_it(site):
    site.apply("users.gone.active = false")
    admin, gone = visitor("admin"), User.objects.get(username="gone")
    for form in ({"username": "gone"}, {"renew": gone.pk}):
        assert "gone is deactivated. Turn on “Active” on its page" in words_of(admin.post("/admin/invite/", form))
    site.apply("users.gone.active = true")
    assert "/invitation/" in admin.post("/admin/invite/", {"renew": gone.pk}).text


def test_a_name_with_a_nul_is_refused_on_either_database(site):
    assert "Null characters" in words_of(visitor("admin").post("/admin/invite/", {"username": "a\0b"}))


def test_a_link_stays_ended_when_its_account_is_active_again(site):
    [link] = set(re.findall(r"/invitation/[\w/-]+", visitor("admin").post("/admin/invite/", {"username": "new"}).text))
    assert visitor().get(link).status_code == 302  # to the form
    site.apply("users.new.active = false")
    site.apply("users.new.active = true")
    assert visitor().get(link).status_code == 200
