"""The bodies of requests. Each field is honoured, or ignored with a note, or else refused."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator
from pydantic import BeforeValidator as Before
from pydantic_core import from_json

from tricd_hf import defaults
from tricd_hf.methods.method import SETTINGS
from tricd_hf.serving import limits
from tricd_hf.serving.errors import ApiError

Penalty = Annotated[float, Field(ge=-2, le=2)]
ShortText = Annotated[str, Field(min_length=1, max_length=1000)]
Names = Annotated[list[ShortText], Field(max_length=10_000)]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    ignored: ClassVar[str] = ""
    """The fields, separated by spaces, that a reply is right without."""

    @classmethod
    def parse(cls, body: bytes | bytearray, notes: list[str]) -> Self:
        """The request in `body`. The names of the fields that were ignored go into `notes`."""
        ignored: set[str] = set()
        try:
            request = cls.model_validate(from_json(body, cache_strings=False), context=ignored)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            name = ".".join(map(str, first["loc"]))[:200]
            if first["type"] == "extra_forbidden":
                message = f"This server does not support {name}."
                message += ' Put it inside "tricd".' * (name in ("start", "end", "frames", "fps"))
                raise ApiError(message, param=name, code="unsupported_parameter") from None
            problem = first["msg"].removeprefix("Value error, ")
            raise ApiError(f"{name or 'The body'}: {problem}.", param=name or None) from None
        except ValueError as error:
            raise ApiError(f"The body is not JSON: {error}.") from None
        if ignored:
            notes.append(f"These fields were ignored: {', '.join(sorted(ignored))}.")
        return request

    @model_validator(mode="before")
    @classmethod
    def _without_ignored(cls, values: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, dict):
            return values
        names = values.keys() & cls.ignored.split()
        if info.context is not None:
            info.context.update(name for name in names if values[name] not in (None, [], "auto"))
        return {key: value for key, value in values.items() if not (value is None or key in names)}


class MediaUrl(RequestBody):
    ignored = "detail"
    url: str


Url = Annotated[MediaUrl, Before(lambda v: {"url": v} if isinstance(v, str) else v)]


class ContentPart(RequestBody):
    ignored = "cache_control uuid id"
    type: Literal["text", "image_url", "video_url"]
    text: str | None = None
    image_url: Url | None = None
    video_url: Url | None = None

    @model_validator(mode="after")
    def _has_its_content(self) -> Self:
        if self.model_fields_set != {"type", self.type}:
            raise ValueError(f"a part of type {self.type} must have {self.type}, and nothing else")
        return self


class ChatMessage(RequestBody):
    # Clients hand back a reply's message as they got it.
    ignored = "name id annotations refusal reasoning reasoning_content cache_control"
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[
        list[ContentPart],
        Field(max_length=limits.MESSAGES),
        Before(lambda v: [{"type": "text", "text": v}] if isinstance(v, str) else v),
    ]
    tool_calls: list[Any] = Field(default=[], max_length=0)


class FrameOptions(RequestBody):
    """Which frames are taken, as the flags of these names say."""

    frames: int | None = Field(default=None, ge=1)
    fps: float | None = Field(default=None, gt=0, le=1000)
    max_pixels: int | None = Field(default=None, ge=1, le=limits.PIXELS)
    sampling: str | None = Field(default=None, max_length=100)
    start: float | None = None
    end: float | None = None


class MethodOptions(FrameOptions):
    method: str | None = None
    options: list[ShortText] = []
    thinking: bool | None = None
    alpha_positive: float | None = None
    alpha_negative: float | None = None
    tools: list[str] | None = Field(default=None, max_length=8)
    beta: float | None = None
    weighting: str | None = None
    plausibility: float | None = None
    threshold: float | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_dump(include={*SETTINGS, "threshold"}, exclude_none=True)


class SamplingParams(RequestBody):
    """OpenAI's settings, and three that vLLM adds. Without any, decoding is greedy."""

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float = Field(default=1, ge=0, le=1)
    top_k: int = Field(default=0, ge=-1)
    min_p: float = Field(default=0, ge=0, le=1)
    seed: int | None = Field(default=None, ge=-(2**63), lt=2**63)
    presence_penalty: Penalty = 0
    frequency_penalty: Penalty = 0
    repetition_penalty: float = Field(default=1, ge=0.1, le=10)
    logit_bias: dict[int, Annotated[float, Field(ge=-100, le=100)]] = Field({}, max_length=1000)

    @property
    def effective_temperature(self) -> float:
        """The temperature in use; 0 for greedy decoding."""
        if self.temperature is None:  # These three mean nothing unless tokens are drawn.
            return float(self.top_p < 1 or self.top_k > 0 or self.min_p > 0)
        return self.temperature if self.temperature >= 1e-5 else 0.0  # Less would overflow.


class StreamOptions(RequestBody):
    ignored = "include_obfuscation continuous_usage_stats"
    include_usage: bool = False


class VllmVideoOptions(RequestBody):
    ignored = "video_backend frame_recovery frames_indices total_num_frames duration fps"
    num_frames: int = -1


class ChatRequest(SamplingParams):
    ignored = (
        "tools parallel_tool_calls functions metadata store user safety_identifier service_tier "
        "prompt_cache_key prompt_cache_retention cache_salt cache_prompt prediction verbosity "
        "priority request_id mm_processor_kwargs"
    )
    messages: list[ChatMessage] = Field(min_length=1, max_length=limits.MESSAGES)
    model: str | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    stop: Annotated[
        list[ShortText], Field(max_length=16), Before(lambda v: [v] if isinstance(v, str) else v)
    ] = []
    logprobs: bool = False
    top_logprobs: int = Field(default=0, ge=0, le=limits.LOGPROBS)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    media_io_kwargs: dict[Literal["video"], VllmVideoOptions] = {}
    chat_template_kwargs: dict[Literal["enable_thinking", "thinking"], bool] = {}
    reasoning_effort: str | None = None
    tricd: MethodOptions = Field(default_factory=MethodOptions)
    # These may only ask for what happens anyway: one reply, in plain text, with no call of a tool.
    n: Literal[1] = 1
    modalities: list[Literal["text"]] = []
    response_format: dict[Literal["type"], Literal["text"]] = {}
    tool_choice: Literal["none", "auto"] = "none"
    function_call: Literal["none", "auto"] = "none"

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.top_logprobs and not self.logprobs:
            raise ValueError("top_logprobs needs logprobs to be true")
        video = self.media_io_kwargs.get("video")
        if video and video.num_frames > 0 and not (self.tricd.frames or self.tricd.fps):
            self.tricd.frames = video.num_frames
        effort = [self.reasoning_effort != "none"] if self.reasoning_effort else []
        if self.tricd.thinking is None:
            self.tricd.thinking = next(iter([*self.chat_template_kwargs.values(), *effort]), None)
        return self

    def longest(self, default: int, notes: list[str]) -> int:
        """The most tokens that the reply may have. A note says so if more were asked for."""
        asked = min(filter(None, (self.max_tokens, self.max_completion_tokens)), default=default)
        most = min(max(limits.NEW_TOKENS, default), limits.LOGPROBS // (self.top_logprobs or 1))
        if asked > most:
            notes.append(f"max_tokens was lowered to {most:,}, this server's limit.")
        return min(asked, most)


class VideoRequest(RequestBody):
    video_url: Url
    threshold: float = Field(default=defaults.THRESHOLD, ge=0, le=1)
    model: str | None = None
    tricd: FrameOptions = FrameOptions()


class CheckRequest(VideoRequest):
    text: str
    # Never a text, which the driver would take for a path on this machine.
    vocabulary: Names | Annotated[dict[ShortText, Names], Field(max_length=10_000)] | None = None


class DescribeRequest(VideoRequest):
    prompt: str = Field(default=defaults.DESCRIBE, max_length=limits.CHARACTERS)
    every: float = Field(default=0, ge=0)
    thinking: bool | None = None
    max_tokens: int | None = Field(default=None, ge=1, le=limits.NEW_TOKENS)

    def as_chat(self) -> ChatRequest:
        """How each description is written."""
        tricd = MethodOptions(method="checked", threshold=self.threshold, thinking=self.thinking)
        return ChatRequest.model_construct(max_tokens=self.max_tokens, tricd=tricd)
