"""Why a model gave no usable response, as one sentence for the user."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

import httpx

from agents import http
from agents.text import clean, mask, shorten
from agents.wording import Phrase, joined

MAX_ERROR_BYTES = 16 * 2**10
MAX_DETAIL_CHARACTERS = 1000


class Cause(Enum):
    UNREACHABLE = auto()
    KEY = auto()
    BALANCE = auto()
    QUOTA = auto()
    BUSY = auto()
    FAULT = auto()
    NOT_FOUND = auto()
    TOO_LONG = auto()
    FILTERED = auto()
    REFUSED = auto()
    BROKEN = auto()
    GARBLED = auto()
    SILENT = auto()
    OVERSIZED = auto()


PASSING = {Cause.UNREACHABLE, Cause.BUSY, Cause.FAULT}

SENTENCES = {
    Cause.UNREACHABLE: Phrase("The provider “%(provider)s” could not be reached."),
    Cause.KEY: Phrase("The provider “%(provider)s” did not accept the API key. An administrator must check it."),
    Cause.BALANCE: Phrase("The account at “%(provider)s” has no balance left. An administrator must top it up."),
    Cause.QUOTA: Phrase("The plan at “%(provider)s” is used up, has expired or does not cover this model."),
    Cause.BUSY: Phrase("The provider “%(provider)s” is overloaded or is limiting the rate of requests."),
    Cause.FAULT: Phrase("The provider “%(provider)s” had a fault on its side."),
    Cause.NOT_FOUND: Phrase("The provider “%(provider)s” has no such model, or its address is wrong."),
    Cause.TOO_LONG: Phrase("This conversation is too long for the model. Retry leaves out more of its start."),
    Cause.FILTERED: Phrase("The content filter of “%(provider)s” stopped this reply."),
    Cause.REFUSED: Phrase("The provider “%(provider)s” refused the request as invalid."),
    Cause.BROKEN: Phrase("The connection to “%(provider)s” broke before the reply was complete."),
    Cause.GARBLED: Phrase("What “%(provider)s” sent is not a model's reply. Its address or preset may be wrong."),
    Cause.SILENT: Phrase("The provider “%(provider)s” went silent, or took too long to finish."),
    Cause.OVERSIZED: Phrase("The reply from “%(provider)s” passed the size limit and was cut off."),
}

# Checked before the status: Z.ai, Kimi and OpenAI all answer 429 for an empty account, which no wait can fix.
# The first that fits wins, and OpenAI's spend limits have the type insufficient_quota too.
CODES = {
    Cause.QUOTA: "1308 1309 1310 1311 1313 1314 1315 1316 1317 1318 1319 1320 1321 organization_usage_limit_exceeded "
    "organization_spend_limit_exceeded project_spend_limit_exceeded api_key_spend_limit_exceeded budget_exceeded",
    Cause.BALANCE: "1113 insufficient_quota credit_balance_exhausted exceeded_current_quota_error billing_error",
    Cause.TOO_LONG: "1261 context_length_exceeded exceed_context_size_error request_too_large",
    Cause.FILTERED: "1301 content_filter bio_policy cyber_policy misalignment_policy_violation "
    "image_content_policy_violation",
    Cause.KEY: "1000 1001 1003 1005 1220 invalid_api_key authentication_error permission_error",
    Cause.BUSY: "1302 1305 overloaded_error rate_limit_error rate_limit_exceeded slow_down server_is_overloaded",
    Cause.NOT_FOUND: "1211 model_not_found DeploymentNotFound",
    # Responses gives these inside a stream, with no status to tell them from a fault.
    Cause.REFUSED: "invalid_prompt data_residency_mismatch invalid_image invalid_image_format invalid_image_mode "
    "image_too_large image_too_small image_file_too_large image_parse_error",
}
# Where the code is only "invalid request" or "rate limit", the message is all that tells these apart.
WORDS = {
    Cause.TOO_LONG: r"prompt is too long|maximum (context|prompt) length|exceeded model token limit"
    r"|input token count.*exceeds|longer than the model's context length|ContextWindowExceededError"
    r"|[Ii]nput is too long|exceeds the (available )?context (length|size|window)",
    Cause.BALANCE: r"credit balance is too low",
    Cause.FILTERED: r"requires moderation|was flagged|ContentPolicyViolationError",
    Cause.NOT_FOUND: r"Invalid model name passed",
    Cause.QUOTA: r"\bTPD\b|reached your (specified )?(workspace )?API usage limits",  # TPD is tokens a day
    Cause.KEY: r"API key not valid|pass a valid API key|^No connected db",  # LiteLLM, of any key but its master key
}
STATUSES = {
    401: Cause.KEY,
    402: Cause.BALANCE,
    403: Cause.KEY,
    404: Cause.NOT_FOUND,
    408: Cause.FAULT,
    413: Cause.TOO_LONG,
    429: Cause.BUSY,
    529: Cause.BUSY,
}


class ProviderError(Exception):
    """`detail` is in the provider's own words, for administrators."""

    def __init__(self, cause: Cause, detail: str = "", retry_after: float = 0) -> None:
        super().__init__(cause.name)
        self.cause, self.detail, self.retry_after = cause, detail, retry_after

    def without(self, secrets: list[str]) -> "ProviderError":
        self.detail = shorten(clean(mask(self.detail, secrets)), MAX_DETAIL_CHARACTERS)
        return self

    def sentence(self, provider: str) -> Phrase:
        return Phrase(SENTENCES[self.cause].template, provider=provider)


class Oversized(ProviderError):
    """Its sentence names the limit that the response passed."""

    def __init__(self, limit: Phrase) -> None:
        super().__init__(Cause.OVERSIZED)
        self.limit = limit

    def sentence(self, provider: str) -> Phrase:
        return joined([super().sentence(provider), self.limit])


def classify(status: int, body: Any) -> Cause:
    """For an error reply, or for an error inside a stream, where the status is 200."""
    error = body[0] if isinstance(body, list) and body else body
    error = error.get("error", error) if isinstance(error, dict) else {}
    fields = error if isinstance(error, dict) else {}
    names = [str(fields.get(key)) for key in ("code", "status_code", "type")]
    for cause, words in WORDS.items():
        if re.search(words, str(fields.get("message", error))[:MAX_DETAIL_CHARACTERS]):
            return cause
    for cause, codes in CODES.items():
        if set(names) & set(codes.split()):
            return cause
    if status == 200:
        unnumbered = 400 if "invalid_request_error" in names else 500
        status = next((int(name) for name in names if re.fullmatch(r"[45]\d\d", name)), unnumbered)
    if status in STATUSES:
        return STATUSES[status]
    return Cause.FAULT if status >= 500 else Cause.REFUSED if status >= 400 else Cause.NOT_FOUND


def unreachable(error: httpx.RequestError) -> ProviderError:
    late = isinstance(error, httpx.ConnectTimeout)
    return ProviderError(Cause.UNREACHABLE, f"No connection within {http.CONNECT_SECONDS} s." if late else repr(error))


async def refusal(response: httpx.Response) -> ProviderError:
    """The error for a reply that is not what was asked for."""
    text = (await http.read_start(response, MAX_ERROR_BYTES)).decode(errors="replace")
    body = None
    with suppress(ValueError, RecursionError):
        body = json.loads(text)
    is_error = not response.is_success or (isinstance(body, dict) and "error" in body)
    cause, wait = classify(response.status_code, body) if is_error else Cause.GARBLED, retry_after(response.headers)
    if response.status_code == 402 and wait:  # OpenRouter, while other requests hold the credit
        cause = Cause.BUSY
    return ProviderError(cause, f"HTTP {response.status_code}: {text}", wait)


def retry_after(headers: httpx.Headers) -> float:
    """The header holds either seconds or a date (RFC 9110, section 10.2.3). OpenAI also has one in milliseconds."""
    value = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(headers.get("Retry-After-Ms", "")) / 1000)
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0
