"""The API for deciding on calls: one's own, and those that one is asked to countersign."""

from collections import defaultdict
from typing import Annotated, Any, Literal
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _
from ninja import Body, Router
from pydantic import Field
from typing_extensions import TypedDict

from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.models import Scope
from chatapp.api.calls import MAX_CALLS, CallIds, Calls, Words, shape_for
from chatapp.api.schemas import Strict
from chatapp.calls.deciding import assertions, decisions
from chatapp.calls.deciding.decisions import Decision, Standing
from chatapp.calls.display import shapes
from chatapp.calls.judging.deciders import routines
from chatapp.calls.models import Assertion, SharedFile
from chatapp.common.errors import Invalid
from chatapp.conversations.models import File
from chatapp.conversations.storage.files import MAX_FILES_A_MESSAGE

Approvers = Annotated[list[Annotated[str, Field(max_length=150)]], Field(max_length=100)]
Digest = Annotated[str, Field(max_length=100)]

router = Router(tags=["tool calls"])


class Passkey(Strict):
    ticket: Annotated[str, Field(max_length=200)]  # as the challenge gave it
    response: dict[str, Any]  # the browser's credential, as JSON


class Deciding(Strict):
    decision: Literal["approve", "deny"]
    reason: Words | None = None  # with a user's approval, a note for the signers
    files: Annotated[list[UUID], Field(max_length=MAX_FILES_A_MESSAGE)] = []  # of the conversation, for the signers
    passkey: Passkey | None = None

    def common_parts(self, request: ApiRequest, seen: dict[UUID, str]) -> dict[str, Any]:
        """Those fields of a Decision that are the same for each call."""
        approve = self.decision == "approve"
        if (self.passkey or self.files) and not approve:
            raise Invalid(_("A denial takes no passkey and no files."))
        reason = (self.reason or "").strip()
        return {
            "approve": approve,
            "reason": reason,
            "files": self.shared(request),
            "assertion": self.proof(request, seen),
        }

    def shared(self, request: ApiRequest) -> dict[UUID | None, list[SharedFile]]:
        within_reach = Q(user=request.auth.user) | Q(conversation__in=routines.runs_for_approver(request.auth.user.pk))
        sent = File.objects.filter(within_reach, pk__in=self.files, conversation__isnull=False)
        rows, found = sent.values_list("conversation", "pk", "name"), defaultdict[UUID | None, list[SharedFile]](list)
        for conversation, pk, name in rows if self.files else ():
            found[conversation].append({"id": str(pk), "name": name})
        if sum(map(len, found.values())) < len(set(self.files)):
            raise Invalid(_("Only a file of the call's conversation can be shown to signers."))
        return found

    def proof(self, request: ApiRequest, seen: dict[UUID, str]) -> Assertion | None:
        if not self.passkey:
            return None
        return assertions.accept(request, request.auth.user, seen, self.passkey.ticket, self.passkey.response)


class NewStanding(Strict):
    within: Literal["conversation", "30d"]
    arguments: Literal["any", "exact"]


class NewDecision(Deciding):
    digest: str | None = None
    arguments: dict[str, Any] | None = None
    standing: NewStanding | None = None
    approvers: Approvers = []  # as they were shown; if one need no longer sign, nothing is decided
    warning: bool | None = None  # as it was shown; if there was none and now is one, nothing is approved


class SeenCall(Strict):
    id: UUID
    digest: Digest
    approvers: Approvers = []
    warning: bool | None = None


SeenCalls = Annotated[list[SeenCall], Field(min_length=1, max_length=MAX_CALLS)]


class NewDecisions(Deciding):
    calls: SeenCalls


class ToSign(Strict):
    calls: SeenCalls


class Challenge(TypedDict):
    ticket: str
    options: dict[str, Any]  # WebAuthn's PublicKeyCredentialRequestOptionsJSON


def digests_of(calls: list[SeenCall]) -> dict[UUID, str]:
    if len(seen := {call.id: call.digest for call in calls}) < len(calls):
        raise Invalid(_("A call is named twice. Nothing was decided."))
    return seen


@router.post("/tool-calls/{uuid:id}/decision", response=shapes.ToolCall)
def decide(request: ApiRequest, id: UUID, body: Body[NewDecision]) -> shapes.ToolCall:
    """For the call's user, and then its countersigners. Send the `digest` of what was shown."""
    if body.passkey and (body.digest is None or body.arguments is not None):
        raise Invalid(_("A passkey signs a call as it is. Send its digest, and no arguments."))
    decision = Decision(
        **body.common_parts(request, {id: body.digest or ""}),
        seen=body.digest,
        arguments=body.arguments,
        standing=Standing(body.standing.within, body.standing.arguments) if body.standing else None,
        approvers=body.approvers,
        warned=body.warning,
    )
    return shape_for(request.auth.user, decisions.decide(request.auth, {id: decision})[0])


@router.post("/decisions", response=Calls)
def decide_many(request: ApiRequest, body: Body[NewDecisions]) -> Calls:
    """One decision on many calls, of any conversations and at either stage. If one is refused, none is decided."""
    common = body.common_parts(request, digests_of(body.calls))
    wanted = {
        each.id: Decision(**common, seen=each.digest, approvers=each.approvers, warned=each.warning)
        for each in body.calls
    }
    return {"items": [shape_for(request.auth.user, call) for call in decisions.decide(request.auth, wanted)]}


@router.post("/decisions/challenge", response=Challenge)
def challenge(request: ApiRequest, body: Body[ToSign]) -> Challenge:
    """What a passkey must sign to approve exactly these calls. Send its answer with the decision, within 5 minutes."""
    request.auth.require(Scope.APPROVE)
    ticket, options = assertions.begin(request, request.auth.user, digests_of(body.calls))
    return {"ticket": ticket, "options": options}


@router.post("/tool-calls/{uuid:id}/withdraw", response=shapes.ToolCall)
def withdraw(request: ApiRequest, id: UUID) -> shapes.ToolCall:
    """Takes back one's own call while it waits for a countersignature."""
    return withdraw_many(request, CallIds(calls=[id]))["items"][0]


@router.post("/withdrawals", response=Calls)
def withdraw_many(request: ApiRequest, body: Body[CallIds]) -> Calls:
    """The same, for all of these or none."""
    request.auth.require(Scope.CHAT)
    calls = decisions.withdraw(request.auth.user, list(dict.fromkeys(body.calls)))
    return {"items": [shape_for(request.auth.user, call) for call in calls]}
