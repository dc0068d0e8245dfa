"""The API for starting a routine on a request."""

from typing import Annotated

from ninja import Body, Router
from pydantic import Field
from typing_extensions import TypedDict

from agents.text import clean
from chatapp.accounts.authentication import ApiRequest
from chatapp.api.conversations import chatter
from chatapp.api.schemas import Cleaned, Strict
from chatapp.common.errors import NotFound
from chatapp.routines import runs

router = Router(tags=["routines"])


class NewRun(Strict):
    text: Annotated[str, Field(max_length=runs.MAX_TEXT_CHARACTERS), Cleaned] = ""
    client_id: Annotated[str | None, Field(min_length=1, max_length=200), Cleaned] = None


class Started(TypedDict):
    conversation: str


@router.post("/routines/{path:name}/runs", response=Started)
def start_run(request: ApiRequest, name: str, body: Body[NewRun] = NewRun()) -> Started:  # noqa: B008
    """Runs a routine whose user one is. The `text` is untrusted. A repeated `client_id` gives the same conversation."""
    user = chatter(request)
    if not (routine := user.routines.filter(name=clean(name)).order_by("is_personal").first()):
        raise NotFound
    return {"conversation": str(runs.request_run(routine.pk, user, body.text, body.client_id))}
