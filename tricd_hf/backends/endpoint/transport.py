"""Single HTTP requests to an OpenAI-compatible server."""

from typing import Any

import httpx2

from tricd_hf.backends.endpoint.address import Address, origin
from tricd_hf.backends.endpoint.failures import (
    EndpointError,
    TransientError,
    UnknownModelError,
    status_error,
)
from tricd_hf.backends.endpoint.replies import Listener, read_reply, relay

OWNER = "tricd"  # what `tricd serve` lists under `owned_by`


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

    def _post(self, body: dict[str, Any], listener: Listener | None) -> dict[str, Any]:
        """Send one chat request, and return the completion."""
        if self._is_ours():  # Its own method would come on top of the caller's.
            body = body | {"tricd": {"method": "plain"}}
        try:
            with self._http.stream("POST", "chat/completions", json=body) as response:
                kind = response.headers.get("content-type", "")
                if listener and response.is_success and "event-stream" in kind:
                    return relay(response, listener, self._address)
                response.read()
        except httpx2.HTTPError as error:
            told = self._address.clean_error(str(error) or type(error).__name__)
            is_down = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if is_down and not self._has_answered:
                message = f"Cannot connect to {self.url} ({told}). Start it, or check the URL."
                raise EndpointError(message) from None
            raise TransientError(f"The connection failed: {told}") from None
        if not response.is_success:
            failure = status_error(response, self._address, self._has_answered)
            if isinstance(failure, UnknownModelError):
                message = f"{self.url} has no model {self.model!r}. {self.ask_for_model()}"
                raise EndpointError(message, failure.status)
            raise failure
        try:
            completion = response.json()
            reply = read_reply(completion, self._address)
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
        return completion
