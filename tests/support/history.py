"""A year of an organisation's use, written straight into the tables, with a record that verifies."""

import json
import random
from collections import Counter, defaultdict
from datetime import timedelta
from decimal import Decimal
from itertools import accumulate
from types import SimpleNamespace
from uuid import UUID

from django.db import connection, connections, transaction
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode
from fido2 import cbor
from fido2.cose import ES256

from agents.tools.arguments import digest
from agents.wording import Phrase
from chatapp.accounts.models import Group, User
from chatapp.audit import chain
from chatapp.audit.models import Entry, Head
from chatapp.calls.deciding.assertions import challenge_of, statement_of
from chatapp.calls.models import Approval, Assertion, Batch, ToolCall
from chatapp.calls.models.calls import milliseconds
from chatapp.conversations import fingerprints
from chatapp.conversations.models import Conversation, LastUse, Message, SearchEntry, Turn
from chatapp.conversations.words import words_of
from chatapp.usage.models import ModelUse, ToolUse
from chatapp.usage.sums import COUNTED, rows_of
from evidence.entries import digest_of, leaf_of
from tests.support.passkeys import Passkey

MESSAGES_EACH = 10
MODELS = {"glm-5.3": 1, "kimi-k3": 3, "deepseek-v4": 0.4}  # dollars for a million input tokens
TOOLS = ["look_up_order", "refund_order", "price_shipping", "trace_parcel"]
OUTCOMES = {"succeeded": 880, "denied": 50, "failed": 30, "blocked": 20, "invalid": 19, "unknown": 1}
WORDS = [
    *["the", "order", "parcel", "customer", "refund", "carrier", "invoice", "delivery", "address", "lamp"],
    *(f"w{n}x" for n in range(5000)),
]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
REASON = Phrase("The tool passed its time limit of %(seconds)s s.", seconds="60")


class Rows:
    """bulk_create prepares every column of every row, which takes several times as long."""

    def __init__(self):
        self.waiting = defaultdict(list)

    def add(self, kind, /, **values):
        self.waiting[kind, tuple(values)].append(values.values())

    def flush(self):
        database = connections["default"]
        for (kind, names), rows in self.waiting.items():
            given = [kind._meta.get_field(name) for name in names]
            rest = [each for each in kind._meta.fields if each not in given and not each.primary_key]
            defaults = [each.get_db_prep_save(each.get_default(), database) for each in rest]
            columns = ", ".join(f'"{each.column}"' for each in given + rest)
            prepared = (
                [
                    value if type(value) in (str, int) else field.get_db_prep_save(value, database)
                    for field, value in zip(given, row, strict=True)
                ]
                + defaults
                for row in rows
            )
            with connection.cursor() as cursor:
                places = ", ".join(["%s"] * len(given + rest))
                cursor.executemany(f"INSERT INTO {kind._meta.db_table} ({columns}) VALUES ({places})", list(prepared))
        self.waiting.clear()


class History:
    def __init__(self, users, *, signing=False):
        """With `signing`, each refund has two previews, and each countersignature is made with a passkey."""
        self.passkey = Passkey() if signing else None
        self.random, self.rows, self.tallies = random.Random(1), Rows(), defaultdict(Counter)
        groups = [Group.objects.get_or_create(name=name)[0] for name in ("support", "sales", "logistics", "legal")]
        self.users = [User.objects.create(username=f"user{n}") for n in range(users)]
        for n, group in enumerate(groups):
            group.members.add(*self.users[n :: 2 ** (n + 1)])
        self.head = Head.objects.get()
        self.key = chain.key_of(self.head)
        self.tree = chain.sealed_tree(self.head, self.key)

    def write(self, conversations, days=365):
        now, first_turn = timezone.now(), (Turn.objects.order_by("pk").values_list("pk", flat=True).last() or 0) + 1
        for start in range(0, conversations, 2000):
            with transaction.atomic():
                for n in range(start, min(conversations, start + 2000)):
                    self.conversation(n, first_turn + n, now - timedelta(days * (1 - n / conversations), 600))
                self.rows.flush()
        with transaction.atomic():
            totals = defaultdict(Counter)
            for (kind, *key), sums in self.tallies.items():
                for row in rows_of(*key):
                    totals[kind, *row.items()].update(sums)
            for (kind, *row), sums in totals.items():
                self.rows.add(kind, **dict(row), **dict(sorted(sums.items())))
            self.rows.flush()
            self.head.number, self.head.frontier = self.tree.size, chain.pack(self.tree.frontier)
            self.head.seal = chain.seal_of(self.head.number, self.head.frontier, self.key)
            self.head.save()

    def id(self):
        return UUID(int=self.random.getrandbits(128))

    def sentence(self, length):
        return " ".join(self.random.choices(WORDS, cum_weights=WEIGHTS, k=length))

    def index(self, kind, text, user, **row):
        self.rows.add(SearchEntry, kind=kind, words=" ".join([f"§{user.pk}", f"§{kind}", *words_of(text)]), **row)

    def conversation(self, n, turn, at):
        pk, user, parent = self.id(), self.random.choice(self.users), None
        [model], cost = self.random.choices(list(MODELS), [6, 1, 3]), Decimal(0)
        self.rows.add(Turn, id=turn, conversation_id=pk, user_id=user.pk, state="done")
        for depth in range(MESSAGES_EACH):
            message, text = self.id(), self.sentence(40 if depth % 2 else 10)
            row = {"id": message, "conversation_id": pk, "turn_id": turn, "parent_id": parent, "depth": depth}
            if depth % 2:
                row |= {"role": "assistant", "model": model, **self.usage(model, user, at, depth)}
                row |= {"rating": self.random.choices([0, 1, -1], [98, 1.5, 0.5])[0], "rated_at": at}
                row["batch_id"] = message if depth in (1, 5) else None
                cost += row["cost"]
            self.message(user, {"role": "user", "text": text, "created_at": at + timedelta(0, depth)} | row)
            self.index("message", text, user, conversation_id=pk, message_id=message)
            if depth in (1, 5):
                self.call(pk, message, user, at, f"A{n}")
            parent = message
        title, times = f"About order A{n}", {"created_at": at, "updated_at": at}
        self.rows.add(Conversation, id=pk, user_id=user.pk, title=title, leaf_id=parent, known_cost=cost, **times)
        self.rows.add(LastUse, conversation_id=pk, at=at + timedelta(0, MESSAGES_EACH))
        self.index("title", title, user, conversation_id=pk)

    def message(self, user, row):
        self.rows.add(Message, **row)
        action = fingerprints.SENT if row["role"] == "user" else fingerprints.ANSWERED
        act = fingerprints.act_of(action, Message(**row), [], user.pk)
        content = chain.serialise(act.content)
        self.entry(at=row["created_at"], action=action, **act.about._asdict(), subject=act.subject, content=content)

    def usage(self, model, user, at, depth):
        size, price = 800 * depth + self.random.randrange(2000), MODELS[model]
        usage = {"input_tokens": size, "cached_tokens": int(size * 0.8 / (1 + price)), "output_tokens": 300}
        usage |= {"reasoning_tokens": 100, "first_token_ms": int(500 + 300 * price), "duration_ms": 4000}
        usage["cost"] = Decimal(f"{(size + 1200) * price / 1e6:.9f}")
        self.tallies[ModelUse, at.date(), model, user.pk].update(usage, requests=1, turns=1, timed=1)
        return usage

    def call(self, conversation, message, user, at, order):
        [name], [status] = (
            self.random.choices(TOOLS, [5, 2, 2, 1]),
            self.random.choices(list(OUTCOMES), OUTCOMES.values()),
        )
        status = "failed" if name == "trace_parcel" and self.random.random() < 0.3 else status
        arguments = json.dumps({"order_id": order, "amount": (amount := self.random.randrange(700))})
        ran = status in ("succeeded", "failed", "unknown")
        row = {"id": self.id(), "conversation_id": conversation, "batch_id": message, "user_id": user.pk}
        row |= {"name": name, "title": name, "raw_arguments": arguments, "arguments": arguments, "status": status}
        row |= {"position": 0, "level": "ask", "result": '{"receipt": "R-1"}', "created_at": at}
        row |= {"started_at": at if ran else None, "finished_at": at + timedelta(0, self.random.random() * 3)}
        row["notice"] = REASON if status in ("failed", "unknown") else None
        call, tally, approvals = ToolCall(**row), self.tallies[ToolUse, at.date(), name, user.pk], []
        call.batch, call.decisions = Batch(id=message), approvals
        self.rows.add(Batch, id=message, user_id=user.pk, origin="chat", conversation_id=conversation)
        stages = {"user": ("approval", user, 9000), "countersign": ("signature", self.users[0], 900_000)}
        for stage in list(stages)[: (ran or status == "denied") * (1 + (amount > 500 and name == "refund_order"))]:
            kind, signer, longest = stages[stage]
            decision = {"call_id": call.id, "user_id": signer.pk, "stage": stage, "approved": ran, "created_at": at}
            decision["waited_ms"] = self.random.randrange(longest)
            if self.passkey and ran and stage == "countersign":
                decision["assertion_id"] = self.assertion(signer, call)
            approvals.append(Approval(**decision))
            self.rows.add(Approval, **decision)
            tally.update({f"{kind}s": 1, f"{kind}_ms": decision["waited_ms"]})
        tally.update({status: 1} if status in COUNTED else {}, calls=1)
        tally.update({"ran": 1, "run_ms": milliseconds(at, call.finished_at)} if ran else {})
        self.rows.add(ToolCall, **row)
        self.index(
            "arguments", f"{order} {amount}", user, conversation_id=conversation, message_id=message, call_id=call.id
        )
        decided = {"stage": "user", "group": None, "digest": approvals[0].seen} if ran else {}
        content = json.dumps({"tool": name, "arguments": arguments, "row": call.fingerprint(), **decided})
        for step in ["pending", "decided", "approved", "running", status] if ran else [status]:
            self.entry(
                at=at,
                action=f"call.{step}",
                owner=user.pk,
                conversation=str(conversation),
                subject=str(call),
                content=content,
            )
        if self.passkey and name == "refund_order":
            for _each in range(2):
                self.preview(call, row)

    def assertion(self, signer, call):
        statement = statement_of(signer, {call.id: call.digest}, self.id().hex)
        options = {"challenge": urlsafe_base64_encode(challenge_of(statement)), "rpId": "localhost"}
        signed = self.passkey.sign(options, "http://localhost")
        proof = {
            "credential_id": signed["id"],
            "public_key": urlsafe_base64_encode(
                cbor.encode(ES256.from_cryptography_key(self.passkey.key.public_key()))
            ),
            "client_data": signed["response"]["clientDataJSON"],
            "authenticator_data": signed["response"]["authenticatorData"],
            "signature": signed["response"]["signature"],
            "passkey_name": "Laptop",
        }
        self.rows.add(
            Assertion, digest=(pk := digest([statement, proof])), statement=statement, proof=proof, user_id=signer.pk
        )
        return pk

    def preview(self, subject, subjects_row):
        row = subjects_row | {"id": self.id(), "batch_id": self.id(), "preview_of_id": subject.id, "notice": None}
        row |= {"name": TOOLS[0], "title": TOOLS[0], "level": "allow", "status": "succeeded"}
        call, owner = ToolCall(**row), {"user_id": subject.user_id, "conversation_id": subject.conversation_id}
        call.batch, call.decisions = Batch(id=call.batch_id), []
        self.rows.add(Batch, id=call.batch_id, origin="preview", root_id=subject.batch_id, **owner)
        self.rows.add(ToolCall, **row)
        self.tallies[ToolUse, call.created_at.date(), call.name, call.user_id].update(previews=1)
        about = {"owner": call.user_id, "conversation": str(call.conversation_id), "subject": str(call)}
        for step in ("approved", "running", "succeeded"):
            self.entry(
                at=call.created_at, action=f"call.{step}", **about, content=json.dumps({"row": call.fingerprint()})
            )

    def entry(self, **row):
        entry = SimpleNamespace(number=self.tree.size + 1, actor=chain.SYSTEM, salt=self.id().hex, **row)
        entry.digest = digest_of(entry)
        entry.nodes = chain.pack(self.tree.append(leaf_of(entry)))
        self.rows.add(Entry, **vars(entry))
