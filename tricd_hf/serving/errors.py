"""Any failure as an error in OpenAI's form."""

import logging

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from tricd_hf.backends.endpoint.failures import ServerError
from tricd_hf.errors import OUT_OF_MEMORY, TriCDError, is_out_of_memory

_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ApiError(TriCDError):
    """A refusal, with the fields that OpenAI's errors have."""

    def __init__(
        self, message: str, status: int = 400, param: str | None = None, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code


def error_response(error: BaseException) -> JSONResponse:
    refusal = _as_refusal(error)
    usual = "server_error" if (status := refusal.status) >= 500 else "invalid_request_error"
    fields = {"type": _TYPES.get(status, usual), "param": refusal.param, "code": refusal.code}
    body = {"error": {"message": str(refusal), **fields}}
    return JSONResponse(body, status, _HEADERS.get(status))


def _as_refusal(error: BaseException) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, HTTPException):
        served = "This server serves only chat completions, checks and descriptions, under /v1."
        return ApiError(f"{error.detail}. {served}", error.status_code)
    if isinstance(error, ClientDisconnect):
        return ApiError("The client has left.", 499)  # as nginx logs it
    if isinstance(error, ServerError):
        return ApiError(str(error), error.status if error.status in (400, 413, 429) else 502)
    if isinstance(error, TriCDError):
        return ApiError(str(error))
    if is_out_of_memory(error):
        return ApiError(OUT_OF_MEMORY, 503)
    logging.getLogger(__name__).error("A request failed.", exc_info=error)
    return ApiError("The server failed on this request. Its log has the cause.", 500)
