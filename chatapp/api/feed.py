"""The audit record's feed, for a SIEM."""

from typing import Annotated, Any

from ninja import Query, Router

from chatapp.accounts.authentication import ApiRequest
from chatapp.review.access import reviewer
from chatapp.siem import feed

router = Router(tags=["review"])


@router.get("/audit/feed")
def read_feed(
    request: ApiRequest,
    after: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Annotated[int, Query(ge=1, le=feed.MAX_ITEMS)] = feed.MAX_ITEMS,
) -> Any:
    """The `items` after this entry, in order. Give `next` as the next `after`, at once if there is `more`."""
    return feed.page_after(reviewer(request.auth), after, limit)
