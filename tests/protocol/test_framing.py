from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from firmware_protocol import framing
from firmware_protocol.framing import Damage, Decoder, Frame, Text, encode

awkward_bytes = st.lists(st.sampled_from(b"\xc0\xdb\xdc\xdd\n\r\x00\x80a"), max_size=40).map(bytes)
any_bytes = st.binary(max_size=300) | awkward_bytes
frames = st.builds(Frame, st.integers(0x80, 0xBF), st.integers(0, 255), any_bytes)


def decode(*pieces):
    decoder = Decoder()
    return [item for piece in pieces for item in decoder.feed(piece)]


def frames_in(stream):
    return [item for item in decode(stream) if isinstance(item, Frame)]


@given(st.lists(frames))
def test_frames_round_trip(sent):
    assert decode(b"".join(map(encode, sent))) == sent


@given(st.lists(frames.map(encode) | any_bytes | st.just(b"boot ok\r\n")), st.data())
def test_any_split_gives_the_same_messages(parts, data):
    stream = b"".join(parts)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    whole = decode(stream)
    assert decode(*(stream[a:b] for a, b in pairwise([0, *cuts, len(stream)]))) == whole
    assert decode(*(bytes([byte]) for byte in stream)) == whole


@given(any_bytes, frames)
def test_the_first_frame_after_any_garbage_arrives(garbage, frame):
    assert decode(garbage + encode(frame))[-1] == frame


@given(frames, frames, frames, st.data())
def test_a_flipped_bit_costs_one_frame_at_most(before, victim, after, data):
    hit = bytearray(encode(victim))
    hit[data.draw(st.integers(0, len(hit) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    arrived = frames_in(encode(before) + hit + encode(after))
    assert arrived in ([before, after], [before, victim, after])


def test_printf_between_frames_becomes_lines():
    frame = Frame(0x83, 1, b"\n")
    stream = "Tensors allocated.\r\n\r\nµs: 4\nReady".encode() + encode(frame) + b"go\n"
    assert decode(stream) == [
        Text("Tensors allocated."),
        Text("µs: 4"),
        Text("Ready"),
        frame,
        Text("go"),
    ]


def test_text_inside_a_frame_is_damage():
    sent = encode(Frame(0x83, 1, b"abcdef"))
    assert decode(sent[:5] + b"AT\r\n" + sent[5:]) == [Damage(len(sent) + 2)]


def test_frames_and_lines_past_their_limits_are_dropped_whole():
    largest = Frame(0x84, 0, b"\xc0" * (framing.MAX_FRAME - framing.OVERHEAD))
    too_large = encode(Frame(0x84, 0, b"x" * framing.MAX_FRAME))
    line = b"x" * framing.MAX_LINE
    got = decode(encode(largest), too_large, line + b"\n", line, b"x\n", b"next\n")
    assert [type(item) for item in got] == [Frame, Damage, Text, Damage, Text]
