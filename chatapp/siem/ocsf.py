"""Makes events of the Open Cybersecurity Schema Framework (https://schema.ocsf.io/1.3.0) of the record's items."""

import hashlib
from datetime import datetime
from typing import Any, NamedTuple

from chatapp.siem.items import Item

Event = dict[str, Any]

VERSION = "1.3.0"
PRODUCT = "Countersign"
CHECKPOINT = "record.checkpoint"
OTHER = 99  # in each of OCSF's enumerations. The field beside it then has our own word


class Class(NamedTuple):
    uid: int
    name: str
    category: str
    activities: dict[str, int]  # those that are used here


IDENTITY = "Identity & Access Management"
ACCOUNT_CHANGE = Class(
    3001, "Account Change", IDENTITY, {"Create": 1, "Delete": 6, "MFA Factor Enable": 10, "MFA Factor Disable": 11}
)
AUTHENTICATION = Class(3002, "Authentication", IDENTITY, {"Logon": 1, "Logoff": 2})
ENTITY_MANAGEMENT = Class(3004, "Entity Management", IDENTITY, {"Create": 1, "Update": 3, "Delete": 4})
API_ACTIVITY = Class(6003, "API Activity", "Application Activity", {"Create": 1, "Read": 2, "Delete": 4})

ACTIONS = {
    **dict.fromkeys(["user.signed_in", "user.sign_in_failed"], (AUTHENTICATION, "Logon")),
    "user.signed_out": (AUTHENTICATION, "Logoff"),
    "user.created": (ACCOUNT_CHANGE, "Create"),
    **dict.fromkeys(["user.deleted", "user.erased"], (ACCOUNT_CHANGE, "Delete")),
    **dict.fromkeys(["user.totp_enabled", "user.passkey_added"], (ACCOUNT_CHANGE, "MFA Factor Enable")),
    **dict.fromkeys(
        ["user.totp_disabled", "user.totp_reset", "user.passkey_removed"], (ACCOUNT_CHANGE, "MFA Factor Disable")
    ),
    **dict.fromkeys(["message.sent", "message.answered"], (API_ACTIVITY, "Create")),
    **dict.fromkeys(["conversation.deleted", "retention.purged"], (API_ACTIVITY, "Delete")),
}
READS = ("review.read", "review.searched", "review.exported", "user.exported", "share.read")  # and those that begin so
CHANGES = {"created": "Create", "changed": "Update", "deleted": "Delete"}

STATUS_IDS, SEVERITY_IDS = {"Unknown": 0, "Success": 1, "Failure": 2}, {"Informational": 1, "Low": 2, "Medium": 3}
# Each other action is a success, and informational.
OUTCOMES = {
    "call.unknown": ("Unknown", "Medium"),
    **dict.fromkeys(["call.blocked", "call.denied", "user.sign_in_failed"], ("Failure", "Low")),
    **dict.fromkeys(["call.not_notified", "routine.not_notified"], ("Failure", "Informational")),
    **{f"call.{end}": ("Failure", "Informational") for end in ("failed", "invalid", "expired", "cancelled")},
    **{
        f"call.{step}": (step, "Informational")
        for step in ("previewing", "pending", "awaiting_countersign", "approved", "running")
    },
}


def class_of(action: str) -> tuple[Class, str]:
    """An action's OCSF class and activity. One that has no place of its own is an API activity, under its own name."""
    kind, _dot, verb = action.partition(".")
    if action in ACTIONS:
        return ACTIONS[action]
    if action.startswith(READS):
        return API_ACTIVITY, "Read"
    if kind == "user":
        return ACCOUNT_CHANGE, action
    return (ENTITY_MANAGEMENT, CHANGES[verb]) if verb in CHANGES else (API_ACTIVITY, action)


def event_of(item: Item) -> Event:
    event = base_event(item["action"], item["at"], item["leaf"])
    event["metadata"] |= present(sequence=item["number"], correlation_uid=item["conversation"])
    event["actor"] = {"user": {"name": item["actor"]}} if is_person(item["actor"]) else {"app_name": PRODUCT}
    kind, _colon, uid = item["subject"].partition(":")
    subject = present(type=kind, uid=uid, name=item["subject_name"] or item["facts"].get("tool"))
    if event["class_uid"] == API_ACTIVITY.uid:
        event |= api_fields(item["action"]) | present(resources=subject and [subject])
    elif event["class_uid"] == ENTITY_MANAGEMENT.uid:
        event["entity"] = subject or {"name": item["action"].partition(".")[0]}
        event["metadata"]["profiles"] = ["host"]  # without which this class has no actor
    else:
        event["user"] = present(uid=str(item["user_id"] or ""), name=item["user"]) or {"name": "(unknown)"}
    if event["class_uid"] == AUTHENTICATION.uid:
        event["service"] = {"name": PRODUCT}
    if address := item["facts"].get("address"):
        event["src_endpoint"] = {"ip": address}
    others = ("user", "user_id", "erased_by", "leaf", "content", "result")
    event["unmapped"] = present(**{name: item.get(name) for name in others}, facts=item["facts"], done_by=item["actor"])
    return event


def checkpoint_event(note: str, size: int, at: datetime) -> Event:
    event = base_event(CHECKPOINT, at, note) | api_fields(CHECKPOINT)
    return event | {"actor": {"app_name": PRODUCT}, "unmapped": {"checkpoint": note, "size": size}}


def base_event(action: str, at: datetime, identity: str) -> Event:
    """Its `uid` is the RFC 6962 leaf hash of `identity`, and so is the same each time that it is sent."""
    kind, activity = class_of(action)
    status, severity = OUTCOMES.get(action, ("Success", "Informational"))
    return {
        "time": int(at.timestamp() * 1000),
        "category_uid": kind.uid // 1000,
        "category_name": kind.category,
        "class_uid": kind.uid,
        "class_name": kind.name,
        "activity_id": kind.activities.get(activity, OTHER),
        "activity_name": activity,
        "type_uid": kind.uid * 100 + kind.activities.get(activity, OTHER),
        "status_id": STATUS_IDS.get(status, OTHER),
        "status": status,
        "severity_id": SEVERITY_IDS[severity],
        "severity": severity,
        "metadata": {
            "version": VERSION,
            "product": {"name": PRODUCT, "vendor_name": PRODUCT},
            "uid": hashlib.sha256(b"\0" + identity.encode()).hexdigest(),
            "event_code": action,
        },
    }


def api_fields(action: str) -> Event:
    """The record has no address for these, so their source is the service itself."""
    return {"api": {"operation": action}, "src_endpoint": {"svc_name": PRODUCT}}


def is_person(actor: str) -> bool:
    """Whether the actor is a user. No username has brackets. An erased entry has no actor."""
    return bool(actor) and not actor.startswith("(")


def present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
