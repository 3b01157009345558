"""What the server takes at most, and how it says no."""

from tricd_hf.errors import TriCDError

QUEUE = 64  # requests, waiting or running
BODY_BYTES = 64 * 2**20
BODY_SECONDS = 60
MEDIA_BYTES = 128 * 2**20  # that one request names by file or http(s) URL
DECODE_SECONDS = 60
DECODERS = 4  # videos that are decoded at a time, since raw frames are large
FRAMES = 64
PIXELS = 70_000_000  # of one stored frame, and of the frames taken: 32 of 1080p, or 8 of 4K
HELD_BYTES = 2 * 2**30  # of the decoded frames of all requests together
CHARACTERS = 100_000  # of all messages together
MESSAGES = 1000
NEW_TOKENS = 4096
LOGPROBS = 100_000  # top_logprobs times max_tokens


class ApiError(TriCDError):
    """A refusal, with the fields that OpenAI's errors have."""

    def __init__(
        self, message: str, status: int = 400, param: str | None = None, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code


class ClientLeftError(Exception):
    """Ends the work for a client that is no longer there."""
