"""`tricd serve`"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from tricd_hf import defaults
from tricd_hf.cli import flags
from tricd_hf.cli.model_flags import DecodingFlags
from tricd_hf.errors import TriCDError, import_extra
from tricd_hf.progress import note

KEY_VARIABLE = "TRICD_API_KEY"


def serve(
    host: Annotated[str, Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    media_root: Annotated[
        Path | None, Option(help="Let requests name the files under this folder.")
    ] = None,
    hosts: Annotated[
        list[str] | None,
        Option("--allow-host", help="Let requests name media on HOST or HOST:PORT. Repeat it."),
    ] = None,
    trust_origin: Annotated[
        list[str] | None,
        Option(help="Let web pages at this origin, such as http://localhost:3000, call the API."),
    ] = None,
    trust_host: Annotated[
        list[str] | None,
        Option(help="On loopback, also answer under this name, which a reverse proxy passes on."),
    ] = None,
    no_key: Annotated[
        bool, Option("--no-key", help=f"Serve a network even though {KEY_VARIABLE} is not set.")
    ] = False,
    cache_bytes: Annotated[
        int, Option(min=0, help="How much the model may keep of recent videos.")
    ] = defaults.CACHE_BYTES,
    calibration: flags.Calibration = None,
    *,
    decoding: DecodingFlags,
) -> None:
    """Serve a model over OpenAI's API, with auto. The key is TRICD_API_KEY, if that is set."""
    for module in ("fastapi", "uvicorn"):
        import_extra(module, "serve")
    from tricd_hf.serving.admission import AccessRules, is_loopback
    from tricd_hf.serving.media import MediaFetcher
    from tricd_hf.serving.running import bind, serve, url_of

    media = MediaFetcher(media_root, hosts or ())
    with bind(host, port) as listener:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        is_local = is_loopback(listener.getsockname()[0])
        if not (key or is_local or no_key):
            raise TriCDError(
                f"Anyone who can reach {host} could use this server. "
                f"Set a key in {KEY_VARIABLE}, or pass --no-key."
            )
        names = [host, *(trust_host or ())] if is_local else None
        rules = AccessRules(key, trust_origin or (), names)
        from tricd_hf.serving.app import create_app
        from tricd_hf.serving.service import ChatService

        sizes = {"concurrency": decoding.concurrency or 64, "cache_bytes": cache_bytes}
        loaded = decoding.load(decoding.methods or ["auto"], calibration, **sizes)
        service = ChatService(*loaded, decoding.resolvers, media)
        app = create_app(service, rules)
        listener.listen()
        note(f"Serving {decoding.model} with {service.default_method} at {url_of(listener)}")
        serve(app, listener)
