"""The API for attachments."""

from collections.abc import AsyncIterator, Iterator
from io import BytesIO
from uuid import UUID

from django.db.models.functions import Left, Length
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.cache import patch_cache_control
from django.utils.http import content_disposition_header
from ninja import File, Router, Status, UploadedFile

from chatapp.accounts.authentication import ApiRequest
from chatapp.accounts.credentials import Credential
from chatapp.accounts.models import Scope
from chatapp.api.conversations import chatter
from chatapp.audit.versions import current_config
from chatapp.calls.clients import check_client
from chatapp.common.errors import NotFound
from chatapp.conversations import models
from chatapp.conversations.display import shapes
from chatapp.conversations.display.snapshots import file_shape
from chatapp.conversations.storage import files
from chatapp.db.threads import in_thread

SHOWN_CHARACTERS = 50_000

router = Router(tags=["files"])


@router.post("/files", response={201: shapes.File})
def upload(request: ApiRequest, file: File[UploadedFile]) -> Status[shapes.File]:
    """Reads the file at once, and refuses one that a model could not be given. Send its id with a message."""
    assert isinstance(file.file, BytesIO)  # whose `getvalue`, unlike `read`, makes no second copy
    return Status(201, file_shape(files.upload(chatter(request), file.name or "", file.file.getvalue())))


@router.get("/files/{uuid:id}")
def download(request: ApiRequest, id: UUID, picture: bool = False) -> HttpResponseBase:
    """The file as it was uploaded or, with `picture`, an image as models get it."""
    if request.auth.allows(Scope.TOOLS) and not request.auth.allows(Scope.CHAT):
        return served(file_of_client(request.auth, id), picture=picture)
    return served(files.access_file(chatter(request), id), picture=picture)


def file_of_client(credential: Credential, file_id: UUID) -> models.File:
    """A file that a call of this credential has left. Raises a Refusal."""
    check_client(current_config(), credential)
    own = models.File.objects.filter(pk=file_id, user=credential.user, call__credential=credential.key)
    if file := own.defer("data", "text").first():
        return file
    raise NotFound


@router.get("/files/{uuid:id}/content", response=shapes.FileContent)
def content(request: ApiRequest, id: UUID) -> shapes.FileContent:
    """What the file was read as: the start of its text, and a label for each picture that comes with it."""
    file = files.access_file(chatter(request), id)
    found = models.File.objects.filter(pk=file.pk).values_list(Left("text", SHOWN_CHARACTERS), Length("text")).first()
    if not found:
        raise NotFound
    labels = list(file.picture_rows.values_list("label", flat=True))
    return {"text": found[0], "characters": found[1], "pictures": labels}


@router.get("/files/{uuid:id}/pictures/{int:number}")
def picture(request: ApiRequest, id: UUID, number: int) -> HttpResponseBase:
    """One of the pictures that come with the file, from 1."""
    if not (found := files.access_file(chatter(request), id).picture_rows.filter(number=number).first()):
        raise NotFound
    return served(models.File(picture=found.data, media_type=found.media_type), picture=True)


def served(file: models.File, *, picture: bool) -> HttpResponseBase:
    """The file as a response, which is never a page.

    The upload is only ever a download, and the picture is one that we encoded.
    """
    if picture and not file.media_type:
        raise NotFound
    response: HttpResponseBase
    if picture:
        response = HttpResponse(bytes(file.picture), file.media_type)
    else:
        response = as_download(files.parts_of(file), file.name, file.size)
    patch_cache_control(response, private=True, no_store=True)
    return response


def as_download(parts: Iterator[bytes], name: str, size: int) -> StreamingHttpResponse:
    response = StreamingHttpResponse(stream(parts), "application/octet-stream")
    response["Content-Length"] = size
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


async def stream(parts: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Yields a file's parts as the client takes them, so that a slow download costs little memory."""
    while part := await in_thread(next, parts, b""):
        yield part
