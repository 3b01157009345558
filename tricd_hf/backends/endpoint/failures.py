"""The ways in which a request to a server fails, and the words by which servers tell them."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2

from tricd_hf.backends.endpoint.address import Address
from tricd_hf.errors import TriCDError

LONGEST_WAIT = 600.0  # seconds
BAD_KEY = re.compile(r"api[ _-]?key", re.IGNORECASE)
BAD_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|pinned to"
    r"|\bmodel\b\W+\S* ?(was |is )?(not found|does not exist)",
    re.IGNORECASE,
)
NO_IMAGES = re.compile(
    r"not a multimodal|image_url is only supported|at most \d+ image|not support image"
    r"|too many images|maximum number of images",
    re.IGNORECASE,
)
FILTERED = re.compile(r"content[ _](filter|policy|management)|inappropriate", re.IGNORECASE)
# DashScope calls its limit of tokens a minute `insufficient_quota`. Only its link tells them apart.
TOKEN_RATE = re.compile(r"#token-limit|(?<!free )allocated quota exceeded", re.IGNORECASE)


class ServerError(TriCDError):
    """A failure at the server. `status` is the HTTP status that it came with, if any."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RequestError(ServerError):
    """This request failed. Others may succeed."""


class EndpointError(ServerError):
    """No request can succeed."""


class TransientError(RequestError):
    """The same request may succeed later."""

    wait: float | None = None
    """The seconds that the server asks to wait."""


class UnknownModelError(EndpointError):
    """The server has no model of that name."""


def status_error(response: httpx2.Response, address: Address, has_answered: bool) -> ServerError:
    """Turn a response that is no success into an error that names the cause and the cure."""
    status, body, url = response.status_code, response.text, address.url
    told = f"HTTP {status}: {address.clean_error(_reason(response))}"
    out_of_credit = "insufficient_quota" in body and not (status == 429 and TOKEN_RATE.search(body))
    wait = retry_after(response.headers)
    if status == 401 or (status in (400, 403) and BAD_KEY.search(told)):
        # Servers quote parts of a wrong key, so their words are left out.
        cause = "refused the key" if address.key else "needs a key"
        return EndpointError(f"{url} {cause} (HTTP {status}). {address.key_advice}", status)
    if status < 500 and BAD_MODEL.search(body):
        return UnknownModelError(told, status)
    if status in (404, 405):
        cure = "Check --model, and the URL: most end in /v1."
    elif status == 402 or out_of_credit:
        cure = "Add credit, and run the same command again."
    elif status == 403 and not has_answered:
        cure = f"Check that {address.key_variable} may use this model."
    elif NO_IMAGES.search(told):
        cure = "Use a model that takes images, or fewer --frames."
    elif status not in (408, 409, 429) and status < 500:
        return RequestError(told, status)
    elif wait and wait > LONGEST_WAIT:
        cure = f"It asks for a pause of {wait / 60:,.0f} minutes. Run the same command after it."
    else:
        error = TransientError(told, status)
        error.wait = wait
        return error
    return EndpointError(f"{url}: {told}\n{cure}", status)


def _reason(response: httpx2.Response) -> str:
    reason = response.text or "no reason given"
    with suppress(ValueError, AttributeError):
        body = response.json()
        reason = body.get("error") or body
        reason = reason.get("message") or reason.get("detail") or reason
    return str(reason)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks to wait, in any of the three ways to say so."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
