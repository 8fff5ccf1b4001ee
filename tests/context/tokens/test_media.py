"""Images count by their pixels, PDFs by their pages, and recordings by their length."""

import io
import struct
import wave

import pytest

from offturn.context import count_messages
from offturn.context.tokens import files
from offturn.context.tokens.sizes import tools_tokens
from offturn.messages.formats.tools import write_tool
from tests.support.messages import FORMATS, assistant, b64, document, image, pdf, png, user

each_format = pytest.mark.parametrize("format", FORMATS)
WEBP = b"RIFF\0\0\0\0WEBP"


def tokens(block):
    return count_messages([user([block])]) - count_messages([user([])])


def jpeg(width, height, *, preamble):
    comment = b"\xff\xfe" + struct.pack(">H", preamble + 2) + bytes(preamble)
    return (
        b"\xff\xd8" + comment + b"\xff\xc2" + struct.pack(">HBHH", 17, 8, height, width) + bytes(9)
    )


def wav(seconds):
    with io.BytesIO() as file:
        with wave.open(file, "wb") as sound:
            sound.setparams((1, 2, 8000, 0, "NONE", ""))
            sound.writeframes(bytes(16_000 * seconds))
        return file.getvalue()


def mp4(seconds):
    return (
        b"\0\0\0\x18ftypmp42"
        + bytes(9000)
        + b"mvhd"
        + struct.pack(">5I", 0, 0, 0, 600, 600 * seconds)
    )


@pytest.mark.parametrize(
    "data",
    [
        png(640, 480),
        jpeg(640, 480, preamble=10),
        jpeg(640, 480, preamble=60_000),
        b"GIF89a" + struct.pack("<HH", 640, 480),
        WEBP + b"VP8 " + bytes(10) + struct.pack("<HH", 640, 480),
        WEBP + b"VP8L" + bytes(5) + struct.pack("<I", 639 | 479 << 14),
        WEBP + b"VP8X" + bytes(8) + (639).to_bytes(3, "little") + (479).to_bytes(3, "little"),
    ],
    ids=range(7),
)
def test_an_images_size_is_read_from_its_header_even_if_the_base64_is_wrapped(data):
    encoded = b64(data)
    wrapped = "\r\n".join(encoded[at : at + 76] for at in range(0, len(encoded), 76))
    assert files.image_size(encoded) == files.image_size(wrapped) == (640, 480)


@each_format
def test_an_image_counts_by_its_pixels_up_to_a_cap_and_not_by_its_bytes(format):
    small, screen, huge = (tokens(image(format, png(*size))) for size in SIZES)
    assert small < 300
    assert 1000 < screen < 1600
    assert screen < huge <= 4784
    assert tokens(image(format, png(200, 200) + bytes(500_000))) == small


SIZES = (200, 200), (1280, 800), (9000, 9000)


@pytest.mark.parametrize("data", [b"\x89PNG", png(0, 0), b"\xff\xd8\xff", b"no image"])
def test_an_image_that_cannot_be_read_counts_as_a_large_one(data):
    assert tokens(image("anthropic", data)) == 1600


@each_format
@pytest.mark.parametrize("compressed", [False, True])
def test_a_pdf_counts_by_its_pages_and_not_by_its_bytes(format, compressed):
    page = tokens(document(format, pdf(1, compressed=compressed, padding=2_000_000)))
    assert 1500 <= page <= 3000
    assert tokens(document(format, pdf(60, compressed=compressed))) == 60 * page


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"type": "input_audio", "input_audio": {"data": b64(wav(10)), "format": "wav"}}, 320),
        ({"type": "input_audio", "audio_url": f"data:audio/wav;base64,{b64(wav(10))}"}, 320),
        ({"type": "video_url", "video_url": {"url": f"data:video/mp4;base64,{b64(mp4(4))}"}}, 1200),
        (
            {"type": "video_url", "video_url": {"url": f"data:video/webm;base64,{'Ab9' * 4000}"}},
            300,
        ),
        ({"type": "video", "source": {"type": "base64", "data": b64(mp4(4))}}, 1200),
    ],
    ids=range(5),
)
def test_audio_and_video_count_by_their_length_and_not_as_text(block, expected):
    assert tokens(block) == pytest.approx(expected, abs=1)


def test_reasoning_is_counted_once_whichever_fields_hold_it():
    thought = "Let me think about the next step carefully. " * 150
    details = [{"type": "reasoning.text", "text": thought}]
    fields = {"reasoning": thought}, {"reasoning_content": thought}, {"reasoning_details": details}
    for each in (*fields, fields[0] | fields[2]):
        assert 1200 < count_messages([assistant("Done", **each)]) < 1700


@each_format
def test_tools_count_by_their_words_unless_they_are_deferred(format):
    schema = {"type": "object", "properties": {"id": {"type": "string", "description": "An id."}}}
    tool = write_tool(format, "find", "Finds an order by its number. " * 100, schema)
    assert 600 < tools_tokens([tool, tool]) - tools_tokens([tool]) < 900
    assert tools_tokens([tool, tool | {"defer_loading": True}]) == tools_tokens([tool])
