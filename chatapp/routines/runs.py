"""Starts, stops and ends a routine's runs.

A start holds the lock of the record's head, which every change to a routine holds too. That is out of the usual order,
and safe, since the only conversation that it locks is the one that it makes.
"""

from datetime import datetime
from uuid import UUID
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agents.text import shorten
from agents.tools.arguments import digest
from agents.wording import Phrase
from chatapp.accounts.models import User
from chatapp.accounts.sso.lapsing import has_lapsed
from chatapp.audit import chain
from chatapp.audit.versions import current_config
from chatapp.calls.models import OPEN, CallStatus, ToolCall
from chatapp.calls.models.calls import has_status
from chatapp.calls.recovery import EXPIRED
from chatapp.common.errors import Conflict, NotFound
from chatapp.common.phrases import say
from chatapp.conversations.actions import create_conversation
from chatapp.conversations.changes import changing
from chatapp.conversations.models import LIVE, File, Turn, TurnState
from chatapp.conversations.storage import files
from chatapp.db.transactions import writing
from chatapp.permissions.access import usable_assistants
from chatapp.routines import timers
from chatapp.routines.access import runs_for_approver
from chatapp.routines.models import Outcome, Routine, Run, Timer
from chatapp.turns import actions as turns

MAX_TEXT_CHARACTERS = 50_000
NAME_IN_TITLE = 150  # characters. Showing a name's hidden ones lengthens it, and a title holds 200
TEXT_FILE = "request.txt"
USER_LAPSED = Phrase("The routine's user must first sign in through their identity provider again.")


def request_run(routine_id: int, asker: User, text: str = "", client_id: str | None = None) -> UUID:
    """Gives the run's conversation. Raises a Refusal."""
    key = None if client_id is None else digest(client_id)
    with writing():
        chain.lock()
        if not (timer := timers_with_routines().filter(pk=routine_id).first()):
            raise NotFound
        routine = timer.routine
        if key and (same := routine.runs.filter(client_key=key, conversation__user=routine.user).first()):
            return same.conversation_id
        if is_under_way(timer):
            raise Conflict(_("This routine's last run has not ended. Wait for it, or stop it."))
        if routine.paused:
            raise Conflict(_("This routine is paused. Resume it first."))
        if timer.stopped_at:
            raise Conflict(
                _("This routine has been stopped until someone resumes it. %(why)s") % {"why": say(timer.fault)}
            )
        if obstacle := obstacle_to(routine):
            raise Conflict(say(obstacle))
        return start(routine, text, asked_by=asker, client_key=key).conversation_id


def timers_with_routines() -> QuerySet[Timer]:
    return Timer.objects.select_related("routine__user", "routine__assistant", "routine__approvers")


def obstacle_to(routine: Routine) -> Phrase | None:
    """Why it cannot have a conversation. What fails later, such as for a spent budget, is told in that."""
    if not routine.user.is_active:
        return Phrase("The routine's user has been deactivated.")
    if has_lapsed(routine.user):
        return USER_LAPSED
    if routine.assistant and routine.assistant not in usable_assistants(current_config(), routine.user_id):
        return Phrase("The routine's user may not use the assistant “%(name)s”.", name=routine.assistant.name)
    return None


def start(
    routine: Routine,
    text: str = "",
    *,
    due_at: datetime | None = None,
    asked_by: User | None = None,
    client_key: str | None = None,
) -> Run:
    """The `text` is attached as a file, so the model and the gate take it as untrusted. Raises TooMany."""
    user, local = routine.user, timezone.now().astimezone(ZoneInfo(routine.time_zone))
    name = shorten(str(routine), NAME_IN_TITLE)
    choices = {"title": f"{name} · {local:%Y-%m-%d %H:%M %Z}", "routine": routine.name}
    with translation.override(user.language or settings.LANGUAGE_CODE):
        conversation = create_conversation(user, choices | {"assistant": routine.assistant and routine.assistant.name})
        attached = [store_text(user, text).id] if text else []
        turns.send(user, conversation.id, turns.Question(routine.prompt, attached, routine_id=routine.pk))
    facts = {"due_at": due_at and due_at.isoformat(), "user": user, "approvers": routine.approvers}
    actor = asked_by.username if asked_by else chain.SYSTEM
    chain.record(actor, "routine.started", routine.subject, conversation.about, **facts)
    return routine.runs.create(
        conversation=conversation,
        turn=Turn.objects.get(conversation=conversation),
        due_at=due_at,
        asked_by=asked_by,
        client_key=client_key,
    )


def store_text(user: User, text: str) -> File:
    return files.store(File(user=user, name=TEXT_FILE, size=len(data := text.encode()), text=text), data)


def open_runs() -> QuerySet[Run]:
    return Run.objects.filter(outcome="")


def just_ended() -> QuerySet[Run]:
    """Open runs whose turn is over, and none of whose calls has outlived it."""
    calls = ToolCall.objects.filter(has_status(OPEN), conversation_id=OuterRef("pk"), routine_id__isnull=False)
    return open_runs().exclude(turn__state__in=LIVE).filter(~Exists(calls))


def is_under_way(timer: Timer) -> bool:
    """Whether its last run is. One that has just ended is given its outcome first, which may stop the routine."""
    if not open_runs().filter(routine=timer.pk).exists():
        return False
    if run := just_ended().filter(routine=timer.pk).first():
        end(run, timer)
    return not run


def end(run: Run, timer: Timer | None) -> None:
    """A run that someone has stopped counts neither for nor against its routine."""
    outcome, fault = outcome_of(run)
    Run.objects.filter(pk=run.pk).update(outcome=outcome)
    if timer and fault:
        timers.count_failure(timer, fault)
    elif timer and outcome == Outcome.DONE and timer.failures and not timer.stopped_at:
        timer.failures, timer.fault = 0, None
        timer.save()


def outcome_of(run: Run) -> tuple[Outcome, Phrase | None]:
    if run.turn.state == TurnState.DONE:
        return Outcome.DONE, None
    if run.turn.state != TurnState.STOPPED:
        error = run.turn.messages.exclude(error=None).order_by("depth").values_list("error", flat=True).last()
        return Outcome.FAILED, error or Phrase("The model ended without an answer.")
    if ToolCall.objects.filter(has_status([CallStatus.EXPIRED]), conversation_id=run.pk, preview_of=None).exists():
        return Outcome.EXPIRED, EXPIRED
    return Outcome.STOPPED, None


def stop_as_approver(user: User, conversation_id: UUID) -> bool:
    """Says whether the conversation is another user's run, of which this one is an approver."""
    found = runs_for_approver(user.pk).filter(pk=conversation_id).exclude(conversation__user=user)
    if not found.exists():
        return False
    if Turn.objects.filter(conversation=conversation_id, state__in=LIVE, routine_id=None).exists():
        raise Conflict(
            _("This run has ended. Its user has gone on with the conversation, and only they can stop that.")
        )
    stop(conversation_id, Phrase("An approver stopped the run before this call ran."), user.username)
    return True


def stop(conversation_id: UUID, why: Phrase, actor: str) -> None:
    """A turn that its user has begun since is their own, and goes on."""
    with changing(conversation_id) as change:
        if change.turn and change.turn.routine_id and not change.turn.stop_requested:
            turns.request_stop(change, why, actor=actor)
            chain.record(actor, "routine.run_stopped", str(change.conversation), change.conversation.about, reason=why)
