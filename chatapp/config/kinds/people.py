"""Groups, users and identity providers."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, ClassVar

from django.contrib.auth.hashers import check_password, make_password
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agents.text import name_key
from chatapp.accounts.models import Group, Identity, IdentityProvider, User
from chatapp.config.keys import Lines, Variable
from chatapp.config.kinds.base import Kind, Values
from chatapp.config.plan import Table


class Renameable(Kind):
    """Its names ignore case, and a row keeps those that it had before."""

    former_names_field: ClassVar[str]
    is_former_name: ClassVar[Any]  # the sentence that says so

    @cached_property
    def exact(self) -> dict[str, Any]:
        """The rows by their names as they are spelt. Some databases have let in two spellings of one name."""
        return {str(row): row for row in self.changeset.rows(self.model)}

    def existing(self, *identity: Any) -> Any:
        self.refuse_former_name(identity[0])
        return self.exact.get(identity[0]) or super().existing(*identity)

    def refuse_former_name(self, name: str) -> None:
        """Raises ValidationError for a row's former name, since the file could mean either that row or a new one."""
        if owner := self.former_owners.get(name_key(name)):
            raise ValidationError(self.is_former_name % {"name": name, "group": owner, "user": owner})

    @cached_property
    def former_owners(self) -> dict[str, str]:
        """Who has had each former name.

        One is left out if the file both lists it as that and gives it a table of its own.
        """
        field, declared = self.former_names_field, set(map(name_key, self.tables))
        given = {name_key(name): (name, table[field]) for name, table in self.tables.items() if field in table}
        stored = {name_key(name): (name, getattr(row, field)) for name, row in self.exact.items()}
        return {
            former: owner
            for key, (owner, lines) in (stored | given).items()
            for former in map(name_key, lines.splitlines())
            if former not in (key, "") and not (key in given and former in declared)
        }


class Groups(Renameable):
    section, model = "groups", Group
    types = {"other_names": Lines}
    former_names_field = "other_names"
    is_former_name = gettext_lazy(
        "“%(name)s” is another name of the group “%(group)s”. Write that, or remove it from its other names."
    )

    def index_key(self, identity: list[Any]) -> Hashable:
        return name_key(identity[0])

    def row_for(self, values: Values) -> Any:
        return super().row_for({"name": values.pop("name").strip()})

    def find(self, name: str) -> Any:
        """A group is made as it is named."""
        return self.existing(name) or self.apply(name, {})

    def warnings(self) -> Iterator[str]:
        """Names each new group without members. It may be misspelt, and a `deny` for it would then hold for nobody."""
        if new := self.changeset.new[Group]:
            joined = {id(each) for user in self.changeset.rows(User) for each in self.changeset.members(user, "groups")}
            for name in sorted(group.name for group in new if id(group) not in joined):
                yield _("The group “%(group)s” is new, and has no members.") % {"group": name}


class Users(Renameable):
    section, model = "users", User
    identity = ("username",)
    internal = {"last_login", "language", "instructions", "wants_emails"}
    renamed = {"is_admin": "admin", "is_reviewer": "reviewer", "is_active": "active"}
    types = {"former_names": Lines}
    key_classes = {"password": Variable}
    limits = {"review_groups": "review_limited"}
    former_names_field = "former_names"
    is_former_name = gettext_lazy(
        "“%(name)s” is a former name of the user “%(user)s”. Write that, or remove it from their former_names."
    )

    def index_key(self, identity: list[Any]) -> Hashable:
        return User.normalize_username(str(identity[0])).lower()

    def row_for(self, values: Values) -> Any:
        return super().row_for({"username": User.normalize_username(values.pop("username"))})

    def save(self, row: User, values: Values, table: Table) -> None:
        """An unchanged password keeps its hash, since a new one would sign its user out everywhere."""
        stored = row.password
        if password := values.pop("password", ""):
            values["password"] = self.plan.file.once(
                ("password", row.username, stored),
                lambda: stored if stored and check_password(password, stored) else make_password(password),
            )
        elif not stored:
            values["password"] = make_password(None)
        super().save(row, values, table)

    def warnings(self) -> Iterator[str]:
        """An export has no passwords, and once there is an administrator, `serve` prints no link for making one."""
        if not (
            named := [name for name, table in self.tables.items() if table.get("admin") and table.get("active", True)]
        ):
            return
        linked = {identity.user_id for identity in self.changeset.rows(Identity)}
        administrators = [user for user in self.changeset.rows(User) if user.is_admin and user.is_active]
        if not any(user.has_usable_password() or user.pk in linked for user in administrators):
            words = _(
                "%(place)s: no administrator has a password. Add password_env, or run the command changepassword."
            )
            yield words % {"place": self.place(named[0])}


class IdentityProviders(Kind):
    section, model = "identity_providers", IdentityProvider
    types = {"group_map": Lines, "allowed_groups": Lines, "allowed_domains": Lines}

    def save(self, row: IdentityProvider, values: Values, table: Table) -> None:
        """A group that the map names is made, as it is wherever else a file names one."""
        super().save(row, values, table)
        other_names = {key for group in self.changeset.rows(Group) for key in group.other_keys}
        for mapping in row.mappings if "group_map" in table else ():
            if name_key(mapping.group) not in other_names:  # after a rename, the map still finds it by the old name
                self.plan.find(Group, mapping.group)

    def implied_secrets(self, row: IdentityProvider, table: Table) -> list[str]:
        return ["client_secret_env"]
