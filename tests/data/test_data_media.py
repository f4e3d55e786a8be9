"""Images and audio are judged by their content, and as Pillow judges them."""

import io
import random
import struct

import numpy as np
import pytest
from PIL import Image
from sets import HEALTHY, check, check_changed, clip, coco, encode, image, lines, sound, write

IMAGES = {
    "jpeg": image(5),
    "jpeg-progressive": image(5, progressive=True),
    "jpeg-grey": image(5, mode="L"),
    "jpeg-cmyk": image(5, mode="CMYK"),
    "jpeg-own-tables": image(5, size=(81, 47), optimize=True, subsampling=0, quality=100),
    "jpeg-restarts": image(5, restart_marker_blocks=1),
    "jpeg-long-header": image(5, icc_profile=bytes(200_000)),
    "png": image(5, "PNG"),
    "png-palette": image(5, "PNG", mode="P"),
    "webp": image(5, "WEBP"),
    "webp-lossless": image(5, "WEBP", mode="RGBA", lossless=True),
    "webp-animated": image(5, "WEBP", save_all=True, append_images=[Image.new("RGB", (80, 48))]),
    "bmp": image(5, "BMP", size=(81, 47)),
    "bmp-one-bit": image(5, "BMP", mode="1"),
    "bmp-runs": b"BM"
    + struct.pack("<I4xIIiiHHI20x", 0, 58, 40, 8, 60, 1, 8, 1)
    + bytes(4)
    + b"\x08\0\0\0" * 59
    + b"\x08\0\0\1",
}
SOUNDS = {
    "wav": sound(5, seconds=3),
    "wav-float": sound(5, seconds=3, subtype="FLOAT"),
    "wav-extensible": sound(5, "WAVEX", seconds=3, subtype="PCM_24"),
    "flac": sound(5, "FLAC", seconds=3),
    "vorbis": sound(5, "OGG", seconds=3),
    "opus": sound(5, "OGG", seconds=3, subtype="OPUS"),
    "mp3": sound(5, "MP3", seconds=3),
}


def as_image(folder, content, *flags):
    return check_changed(folder, "imagefolder", {"kite/b.jpg": content}, *flags)


def as_sound(folder, content, *flags):
    changes = {"clips/b.wav": content, "train.json": lines(clip(), clip("b.wav", duration=3.0))}
    return check_changed(folder, "audio-manifest", changes, *flags)


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_is_whole_or_cut(tmp_path, name):
    assert as_image(tmp_path, IMAGES[name]).found == []
    assert as_image(tmp_path, IMAGES[name], "--quick").found == []
    assert as_image(tmp_path, IMAGES[name][:-100]).found == ["error truncated kite/b.jpg"]


@pytest.mark.parametrize("name", SOUNDS)
def test_a_recording_is_whole_or_cut(tmp_path, name):
    whole = SOUNDS[name]
    assert as_sound(tmp_path, whole).found == []
    assert as_sound(tmp_path, whole, "--quick").found == []
    assert as_sound(tmp_path, whole[: len(whole) * 2 // 3]).found == ["error truncated clips/b.wav"]


def test_quick_reads_only_headers_and_says_so(tmp_path):
    report = as_image(tmp_path, IMAGES["jpeg"][:-100], "--quick")
    assert (report.found, report.answer["quick"]) == ([], True)
    assert as_image(tmp_path, IMAGES["jpeg"][:100], "--quick").found == ["error truncated kite/b.jpg"]


def spliced(content, at, replacement):
    return content[:at] + replacement + content[at + len(replacement) :]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (IMAGES["jpeg"] + b"a camera's own notes", None),
        (b"", "error empty-file"),
        (b"<!DOCTYPE html><title>403</title>", "error not-media"),
        (SOUNDS["wav"], "error not-media"),
        (b"version https://git-lfs.github.com/spec/v1\n", "error lfs-pointer"),
        (IMAGES["jpeg"][:-900] + b"\xff\xd9", "error corrupt"),
        (IMAGES["jpeg-restarts"].replace(b"\xff\xd1", b"\xff\xd5"), "error corrupt"),
        (spliced(IMAGES["png"], 500, b"damage"), "error corrupt"),
        (spliced(IMAGES["webp-lossless"], 30, bytes(500)), "error corrupt"),
        (IMAGES["jpeg"][:-2] + bytes(50) + b"\xff\xd9", "warning blemished"),
        (IMAGES["png"][:-12], "warning blemished"),
        (image(5, "GIF"), "warning unchecked"),
        (image(5, "TIFF"), "warning unchecked"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_odd_images(tmp_path, content, problem):
    report = as_image(tmp_path, content)
    assert report.found == ([f"{problem} kite/b.jpg"] if problem else [])
    assert report.answer["unchecked"] == (problem == "warning unchecked")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (spliced(SOUNDS["wav"], 40, b"\xff" * 4), None),  # written to a pipe
        (SOUNDS["wav"] + b"LIST\4\0\0\0INFO", None),
        (encode(np.zeros(0)), "error no-sound"),
        (SOUNDS["wav"][:30], "error corrupt"),
        (encode(np.full(48000, np.nan), subtype="FLOAT"), "error corrupt"),
        (encode(np.zeros(48000)), "warning silent"),
        (b"\0\0\0\x20ftypM4A " + bytes(50), "warning unchecked"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_odd_recordings(tmp_path, content, problem):
    assert as_sound(tmp_path, content).found == ([f"{problem} clips/b.wav"] if problem else [])


def test_a_size_may_be_given_as_exif_turns_the_image(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    changes = {
        "train/b.jpg": image(5, exif=exif),
        "annotations/train.json": coco((), {"width": 48, "height": 80}),
    }
    assert check_changed(tmp_path, "coco", changes).found == ["warning turned train/b.jpg"]


def pillow_refuses(content):
    try:
        Image.open(io.BytesIO(content)).load()
    except OSError:
        return True
    return False


def errors_among(folder, contents, kinds="error"):
    report = check(
        write(folder, HEALTHY["imagefolder"] | {f"kite/{n}.jpg": c for n, c in enumerate(contents)})
    )
    return {
        int(problem[problem.index("/") + 1 : -4]) for problem in report.found if problem.startswith(kinds)
    }


@pytest.mark.parametrize("name", ["jpeg", "jpeg-progressive", "jpeg-restarts", "png", "webp", "bmp"])
def test_every_cut_that_pillow_refuses_is_an_error(tmp_path, name):
    whole = IMAGES[name]
    cuts = [whole[:end] for end in range(0, len(whole) - 30, 17)]
    assert errors_among(tmp_path, cuts) == {n for n, cut in enumerate(cuts) if pillow_refuses(cut)}


@pytest.mark.parametrize("name", ["jpeg", "jpeg-grey", "jpeg-own-tables", "jpeg-restarts"])
def test_damage_that_pillow_refuses_is_never_passed(tmp_path, name):
    chance = random.Random(1)
    whole = IMAGES[name]
    damaged = [spliced(whole, chance.randrange(20, len(whole) - 9), chance.randbytes(2)) for _ in range(400)]
    refused = {n for n, content in enumerate(damaged) if pillow_refuses(content)}
    assert errors_among(tmp_path, damaged, ("error", "warning unchecked")) >= refused != set()
