from chatapp.accounts.models.delegations import Delegation
from chatapp.accounts.models.identities import Identity, IdentityProvider, is_protected, valid_issuer
from chatapp.accounts.models.people import Group, Scope, Token, User, user_ever_named, user_named

__all__ = [
    "Delegation",
    "Group",
    "Identity",
    "IdentityProvider",
    "Scope",
    "Token",
    "User",
    "is_protected",
    "user_ever_named",
    "user_named",
    "valid_issuer",
]
