"""What this folder takes from tricd_hf, and simpler stand-ins for where that is not installed."""

# mypy: disable-error-code="assignment,misc,no-redef,no-untyped-def"
import json

try:
    from rich.filesize import decimal

    from tricd_hf.errors import MissingFileError, TriCDError
    from tricd_hf.files import user_path, walk, write_json
    from tricd_hf.progress import note, track
except ImportError:
    from pathlib import Path

    from tqdm import tqdm as track  # noqa: F401

    MissingFileError = TriCDError = ValueError
    note, decimal = print, "{:,} bytes".format

    def user_path(path):
        return Path(path).expanduser()

    def walk(folder):
        return (path for path in folder.rglob("[!.]*") if path.is_file())

    def write_json(path, value):
        path.write_text(json.dumps(value), encoding="utf-8")
