"""Test clips whose frames say who they are: a number in eight bars, and a red top-left quarter."""

from fractions import Fraction

import av
import numpy as np

COUNT, FPS, WIDTH, HEIGHT = 48, 24, 128, 96
# B-frames, and key frames only now and then, as in real files.
H264 = {"g": "12", "bf": "3", "sc_threshold": "0", "b_strategy": "0"}


def numbered(number):
    frame = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    frame[: HEIGHT // 2, : WIDTH // 2, 0] = 255
    frame[HEIGHT // 2 :] = np.unpackbits(np.uint8([number])).repeat(WIDTH // 8)[:, None] * 255
    return frame


def numbers_in(frames):
    height, width = frames.shape[1:3]
    bars = frames[:, height * 3 // 4, np.arange(1, 16, 2) * width // 16, 1] > 128
    return np.packbits(bars, axis=1)[:, 0].tolist()


def encode(path, codec="libx264", options=H264, *, pix_fmt="yuv420p", times=None, **settings):
    """`times` are in milliseconds. `prepare` may change the stream; `muxer` holds its options."""
    with av.open(str(path), "w", options=settings.get("muxer")) as container:
        stream = container.add_stream(codec, FPS, options=dict(options))
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, pix_fmt
        tick = Fraction(1, 1000 if times else FPS)
        stream.codec_context.time_base = tick
        settings.get("prepare", id)(stream)
        for number, pts in enumerate(times or range(COUNT)):
            frame = av.VideoFrame.from_ndarray(numbered(number), "rgb24")
            frame.pts, frame.time_base = pts, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def remux(source, path, *, repeats=1, frames_early=0, drop=0):
    """Copy packets: several times over, shifted to start before time 0, or without the first."""
    with av.open(str(source)) as original, av.open(str(path), "w") as container:
        template = original.streams.video[0]
        stream = container.add_stream_from_template(template)
        packets = [packet for packet in original.demux(template) if packet.size]
        step = round(1 / template.time_base / template.average_rate)
        for repeat in range(repeats):
            shift = (repeat * len(packets) - frames_early) * step
            for packet in packets[drop:]:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts, copy.duration = packet.pts + shift, packet.dts + shift, step
                copy.time_base, copy.is_keyframe = packet.time_base, packet.is_keyframe
                copy.stream = stream
                container.mux(copy)
    return path
