"""The parts of a call that are stored as JSON in its row."""

from typing import TypedDict


class Need(TypedDict):
    """What a call needs of one group, and has."""

    group: str
    signatures: int
    passkey: bool
    signed: list[list[int]]  # for each signature that counts: its signer, and the member whose it is


class CallFile(TypedDict):
    """A file that a call has left."""

    id: str
    name: str
    size: int
    kind: str  # an agents.tools.results.Kind
    sha256: str
    is_result: bool  # it is the whole of what the tool returned


class AskedQuestion(TypedDict):
    """An agents.tools.questions.Question, with its Answer once it has one."""

    message: str
    schema: str  # this and `content` are JSON text, since PostgreSQL would reorder their keys
    url: str | None
    key: str
    round: int  # the same for those that were asked together
    action: str | None
    content: str
    at: str | None  # of the answer
