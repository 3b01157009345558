"""What the server takes at most."""

from tricd_hf.video.search import SearchLimits

QUEUE = 64  # requests, waiting or running
BODY_BYTES = 64 * 2**20
BODY_SECONDS = 60
MEDIA_BYTES = 128 * 2**20  # that one request names by file or http(s) URL
DECODE_SECONDS = 60
FRAMES = 64
PIXELS = 70_000_000  # of one stored frame, and of the frames taken: 32 of 1080p, or 8 of 4K
HELD_BYTES = 2 * 2**30  # of the decoded frames of all requests together
CHARACTERS = 100_000  # of all messages together
MESSAGES = 1000
NEW_TOKENS = 4096
LOGPROBS = 100_000  # top_logprobs times max_tokens
SEARCH = SearchLimits(seconds=3600, queries=32, disk_bytes=0)
SEARCHED_SENTENCES = 16  # of a checked text, since each has frames of its own
STRETCHES = 32  # of one video that is described
