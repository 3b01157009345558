"""Long videos of coloured events, and a search model that knows the colours' names."""

import numpy as np

from tricd_hf.video.writing import write_video

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}


def write_events(path, seconds, fps=2, **events):
    """A grey video, which has each event's colour from its first second up to its second."""

    def frame(time):
        shown = [COLOURS[name] for name, (start, end) in events.items() if start <= time < end]
        return np.full((32, 48, 3), shown[0] if shown else 128, np.uint8)

    write_video(path, map(frame, np.arange(seconds * fps) / fps), fps)
    return path


class ColourEncoder:
    """A frame's vector is its mean colour, and a text's is that of the first colour it names."""

    identity, side = "colours", 16

    def __init__(self):
        self.frames = 0

    def embed_frame(self, frame):
        self.frames += 1
        colour = frame.mean((0, 1)) + 1
        return colour / np.linalg.norm(colour)

    def embed_text(self, text):
        named = [COLOURS[word] for word in text.lower().strip("?.").split() if word in COLOURS]
        return np.array(named[0] if named else (147, 147, 147)) / 255


def use_colour_encoder(monkeypatch):
    encoder = ColourEncoder()
    monkeypatch.setattr("tricd_hf.video.encoder.load_encoder", lambda name, device: encoder)
    return encoder
