"""Single HTTP requests to an OpenAI-compatible server."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from tricd_hf.backends.endpoint.address import Address, origin
from tricd_hf.backends.endpoint.failures import EndpointError, RequestError, TransientError
from tricd_hf.backends.endpoint.messages import Listener, Reply

OWNER = "tricd"  # what `tricd serve` lists under `owned_by`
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
# DashScope calls its limit of tokens a minute `insufficient_quota`. Only its link tells them apart.
TOKEN_RATE = re.compile(r"#token-limit|(?<!free )allocated quota exceeded", re.IGNORECASE)


class Transport:
    """OpenAI's own library is not used, as it sends its variables to whatever host it is given."""

    def __init__(self, endpoint: str, model: str) -> None:
        self._address = Address(endpoint)
        self.url, self.model = self._address.url, model
        self._http = httpx2.Client(
            base_url=self.url,
            headers=self._address.headers,
            params=self._address.query,
            timeout=httpx2.Timeout(600, connect=10),
            limits=httpx2.Limits(max_connections=None),
            follow_redirects=True,
            event_hooks={"request": [self._refuse_other_server]},
        )
        self._owners: dict[str, Any] = {}  # by model, once the server has listed them
        self._has_answered = False

    def models(self) -> list[str]:
        """The names that the server lists, if it does."""
        try:
            listed = self._http.get("models", timeout=10).json()["data"]
            self._owners |= {model["id"]: model.get("owned_by") for model in listed}
            return [self._address.clean_error(model["id"]) for model in listed]
        except (httpx2.HTTPError, LookupError, TypeError, ValueError):
            return []

    def ask_for_model(self) -> str:
        names = self.models()
        listed = f" It lists {', '.join(names[:8])}{', ...' * (len(names) > 8)}." if names else ""
        return f"Give --model the name that the server uses.{listed}"

    def _is_ours(self) -> bool:
        if self.model not in self._owners:
            self.models()
            self._owners.setdefault(self.model, None)
        return OWNER in list(self._owners.values())

    def _refuse_other_server(self, request: httpx2.Request) -> None:
        """A redirect would take the frames, and perhaps a key, where the user did not send them."""
        if (target := origin(str(request.url))) != origin(self.url):
            raise EndpointError(
                f"{self.url} redirects to {target}. If you trust that, name it in --endpoint."
            )

    def _post(self, body: dict[str, Any], listener: Listener | None) -> Reply:
        """Send one chat request. With a `listener`, it asks for a stream."""
        body = {"model": self.model, **body}
        if listener:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if self._is_ours():  # Its own method would come on top of the caller's.
            body["tricd"] = {"method": "plain"}
        try:
            with self._http.stream("POST", "chat/completions", json=body) as response:
                kind = response.headers.get("content-type", "")
                if listener and response.is_success and "event-stream" in kind:
                    return self._relay(response, listener)
                response.read()
        except httpx2.HTTPError as error:
            told = self._address.clean_error(str(error) or type(error).__name__)
            is_down = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if is_down and not self._has_answered:
                message = f"Cannot connect to {self.url} ({told}). Start it, or check the URL."
                raise EndpointError(message) from None
            raise TransientError(f"The connection failed: {told}") from None
        if not response.is_success:
            raise self._refusal(response)
        try:
            completion = response.json()
            reply = Reply().extended(completion, completion["choices"][0], self._address)
        except (ValueError, LookupError, TypeError, AttributeError):
            if "json" in kind or self._has_answered:
                raise TransientError("The server's answer holds no reply.") from None
            message = f"{self.url} is not an OpenAI-compatible API. Most end in /v1."
            raise EndpointError(message) from None
        self._has_answered = True
        if "tricd" in completion and "tricd" not in body:  # Its list of models was out of reach.
            self._owners[self.model] = OWNER
            return self._post(body, listener)
        if listener:  # The server cannot stream.
            listener(reply)
        return reply

    def _relay(self, response: httpx2.Response, listener: Listener) -> Reply:
        """Read a stream, and hand the reply to `listener` as it grows."""
        reply = Reply()
        with suppress(httpx2.HTTPError, json.JSONDecodeError, AttributeError):
            for event in httpx2.EventSource(response):
                if event.data in ("", "[DONE]"):
                    continue
                chunk: Any = event.json()
                if error := chunk.get("error"):
                    told = self._address.clean_error(error.get("message") or str(error))
                    # vLLM checks some settings only once the stream has begun with status 200.
                    raise RequestError(told, 400 if str(error.get("code")) == "400" else None)
                reply = reply.extended(chunk, (chunk.get("choices") or [{}])[0], self._address)
                listener(reply)
            if reply.finish_reason:
                return reply
        # It is not tried again, since the listener has a part of it.
        raise RequestError("The server's reply broke off.")

    def _refusal(self, response: httpx2.Response) -> Exception:
        """Turn a response that is no success into an error that names the cause and the cure."""
        status, body, url, address = response.status_code, response.text, self.url, self._address
        told = f"HTTP {status}: {address.clean_error(_reason(response))}"
        is_token_rate = status == 429 and TOKEN_RATE.search(body)
        wait = _retry_after(response.headers)
        if status == 401 or (status in (400, 403) and BAD_KEY.search(told)):
            # Servers quote parts of a wrong key, so their words are left out.
            cause = "refused the key" if address.key else "needs a key"
            return EndpointError(f"{url} {cause} (HTTP {status}). {address.key_advice}", status)
        if status < 500 and BAD_MODEL.search(body):
            cure = self.ask_for_model()
            return EndpointError(f"{url} has no model {self.model!r}. {cure}", status)
        if status in (404, 405):
            cure = "Check --model, and the URL: most end in /v1."
        elif status == 402 or ("insufficient_quota" in body and not is_token_rate):
            cure = "Add credit, and run the same command again."
        elif status == 403 and not self._has_answered:
            cure = f"Check that {address.key_variable} may use this model."
        elif NO_IMAGES.search(told):
            cure = "Use a model that takes images, or fewer --frames."
        elif status not in (408, 409, 429) and status < 500:
            return RequestError(told, status)
        elif wait and wait > LONGEST_WAIT:
            cure = (
                f"It asks for a pause of {wait / 60:,.0f} minutes. Run the same command after it."
            )
        else:
            return TransientError(told, status, wait)
        return EndpointError(f"{url}: {told}\n{cure}", status)


def _reason(response: httpx2.Response) -> str:
    reason = response.text or "no reason given"
    with suppress(ValueError, AttributeError):
        body = response.json()
        reason = body.get("error") or body
        reason = reason.get("message") or reason.get("detail") or reason
    return str(reason)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks to wait, in any of the three ways to say so."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
