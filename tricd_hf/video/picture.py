"""Frames and saliency maps as one picture."""

import io
import json
import math
from collections.abc import Collection, Mapping, Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

MOST_FRAMES = 8
_GAP, _LABEL_HEIGHT, _SHEET_SIDE, _PREVIEW_SIDE = 4, 22, 224, 384


def overlay(frames: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """`maps`, [T, h, w] in 0..1, as heat over dimmed `frames`."""
    height, width = frames.shape[1:3]
    levels = [cv2.resize((255 * values).astype(np.uint8), (width, height)) for values in maps]
    heat = np.stack([cv2.applyColorMap(level, cv2.COLORMAP_INFERNO) for level in levels])
    return (0.3 * frames + 0.7 * heat[..., ::-1]).astype(np.uint8)


def contact_sheet(rows: Mapping[str, np.ndarray], aspect: float) -> Image.Image:
    """One labelled row for each set of frames, shown `aspect` times as wide as high."""
    width, height = (max(1, round(_SHEET_SIDE * min(1, ratio))) for ratio in (aspect, 1 / aspect))
    count = len(next(iter(rows.values())))
    shown = np.linspace(0, count - 1, min(count, MOST_FRAMES)).round().astype(int)
    row_height = _LABEL_HEIGHT + height
    size = (len(shown) * (width + _GAP) + _GAP, len(rows) * row_height + _GAP)
    sheet = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for row, (label, frames) in enumerate(rows.items()):
        draw.text((_GAP, row * row_height + _GAP), label, fill="black", font=font)
        for column, frame in enumerate(frames[shown]):
            corner = (_GAP + column * (width + _GAP), row * row_height + _LABEL_HEIGHT)
            sheet.paste(Image.fromarray(frame).resize((width, height)), corner)
    return sheet


def preview(
    rows: Mapping[str, Collection[np.ndarray]], source: np.ndarray, times: Sequence[float] = ()
) -> bytes:
    """A JPEG with every frame of `rows`, in the proportions of the `source` frames.

    Its comment holds the labels, the times and a frame's size, so that a page can cut it up.
    """
    count, (height, width) = sum(map(len, rows.values())), source.shape[1:3]
    scale = min(1, (_PREVIEW_SIDE if count <= 48 else _PREVIEW_SIDE / 2) / max(height, width))
    width, height = (max(1, round(scale * side)) for side in (width, height))
    columns = math.ceil(math.sqrt(count))
    sheet = Image.new("RGB", (columns * width, math.ceil(count / columns) * height))
    for number, frame in enumerate(frame for frames in rows.values() for frame in frames):
        corner = (number % columns * width, number // columns * height)
        sheet.paste(Image.fromarray(frame).resize((width, height)), corner)
    layout = {"size": (width, height), "rows": {label: len(own) for label, own in rows.items()}}
    comment = json.dumps(layout | {"times": [round(time, 2) for time in times]})
    sheet.save(file := io.BytesIO(), "JPEG", comment=comment)
    return file.getvalue()
