"""`jobmedic check data` on large sets, beside Pillow, soundfile and Python's json on the same files."""

import io
import json
import random
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

ROUNDS = 2
PHOTOS, CLIPS, COCO_BYTES = 20_000, 80_000, 500 * 10**6

PILLOW = """
import multiprocessing, os, pathlib, sys
from PIL import Image
def broken(path):
    try:
        with Image.open(path) as image:
            image.load()
    except OSError:
        return path.name
with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
    print(*filter(None, pool.map(broken, list(pathlib.Path(sys.argv[1]).glob("*/*.jpg")), 100)))
"""
SOUNDFILE = """
import json, multiprocessing, os, sys, soundfile
def wrong(line):
    clip = json.loads(line)
    values, rate = soundfile.read(clip["audio_filepath"], dtype="int16")
    return abs(len(values) / rate - clip["duration"]) > 0.25
os.chdir(sys.argv[1])
with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
    print(sum(pool.map(wrong, open("manifest.json").readlines(), 100)))
"""
JSON_LOAD = "import json, sys; json.load(open(sys.argv[1] + '/instances.json'))"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str

    def errors(self) -> list[str]:
        problems = json.loads(self.output)["problems"]
        return sorted(Path(problem["file"]).name for problem in problems if problem["severity"] == "error")


def photo(seed: int) -> bytes:
    """As COCO's: 640x480, with detail that falls with frequency as in nature, mostly in brightness."""
    chance = np.random.default_rng(seed)
    frequency = np.hypot(np.fft.fftfreq(480)[:, None], np.fft.rfftfreq(640)) + 1 / 640

    def plane(slope: float, contrast: float) -> Image.Image:
        field = np.fft.irfft2(np.fft.rfft2(chance.normal(size=(480, 640))) / frequency**slope)
        return Image.fromarray((128 + contrast * field / field.std()).clip(0, 255).astype(np.uint8))

    saved = io.BytesIO()
    Image.merge("YCbCr", [plane(1.2, 50), plane(1.5, 15), plane(1.5, 15)]).save(saved, "JPEG", quality=90)
    return saved.getvalue()


def write_photos(folder: Path, count: int) -> None:
    """One in 500 is cut off, anywhere from its header to its last rows."""
    chance = random.Random(1)
    photos = [photo(seed) for seed in range(40)]
    for number in range(count):
        content = photos[number % len(photos)]
        if number % 500 == 7:
            content = content[: chance.randrange(100, len(content) - 100)]
        path = folder / f"class{number % 10}" / f"{number}.jpg"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)


def write_clips(folder: Path, count: int) -> None:
    """One second each, and one in 500 has the wrong duration."""
    saved = io.BytesIO()
    with wave.open(saved, "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(random.Random(1).randbytes(32000))
    with (folder / "manifest.json").open("w") as manifest:
        for number in range(count):
            name = f"speaker{number // 400}/{number}.wav"
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(saved.getvalue())
            clip = {
                "audio_filepath": name,
                "duration": 9.5 if number % 500 == 7 else 1.0,
                "text": "turn left",
            }
            print(json.dumps(clip), file=manifest)


def write_coco(folder: Path, size: int) -> None:
    """As instances_train2017.json: seven polygons an image, on one line. The last has no category."""
    chance = random.Random(1)
    shapes = [
        json.dumps([[round(chance.uniform(0, 480), 2) for _ in range(2 * chance.randrange(6, 44))]])
        for _ in range(1000)
    ]
    count = 0
    with (folder / "instances.json").open("w") as file:
        file.write('{"categories": [{"id": 1, "name": "thing"}], "annotations": [')
        while count % 7000 != 0 or file.tell() < size:
            file.write(
                f'{{"id": {count}, "image_id": {count // 7}, "category_id": 1, "iscrowd": 0, "area": 702.1, '
                f'"bbox": [73.07, 95.93, 38.65, 28.67], "segmentation": {shapes[count % 1000]}}}, '
            )
            count += 1
        file.write('{"id": -1, "image_id": 0, "bbox": [1, 1, 9, 9]}], "images": ')
        images = [{"id": n, "file_name": f"{n}.png", "width": 640, "height": 480} for n in range(count // 7)]
        file.write(json.dumps(images) + "}")
    blank = io.BytesIO()
    Image.new("1", (640, 480)).save(blank, "PNG")
    for image in images:
        (folder / str(image["file_name"])).write_bytes(blank.getvalue())


def cost_of(command: list[str]) -> Cost:
    started = time.perf_counter()
    # A child of this process would start with our own peak, so GNU time reads it.
    done = subprocess.run(["time", "-f", "%U %S %M", *command], capture_output=True, text=True, check=False)
    user, system, kib = map(float, done.stderr.split()[-3:])
    return Cost(time.perf_counter() - started, user + system, kib / 1024, done.stdout)


def compare(title: str, write: Callable[[Path, int], None], size: int, peer: str) -> tuple[Cost, Cost, float]:
    """Our cost, the peer's, and how much longer we take than on a tenth of the set."""
    with tempfile.TemporaryDirectory() as tenth, tempfile.TemporaryDirectory() as whole:
        write(Path(tenth), size // 10)
        write(Path(whole), size)
        subprocess.run(["sync", "--file-system", whole], check=True)
        check = [sys.argv[1], "check", "data", "--json"]
        commands = [*check, tenth], [*check, whole], [sys.executable, "-c", peer, whole]
        rounds = [[cost_of(command) for command in commands] for _ in range(ROUNDS)]
    small, ours, theirs = (min(costs) for costs in zip(*rounds, strict=True))
    growth = ours.seconds / small.seconds
    print(f"{title}: {theirs.seconds / ours.seconds:.2f} x as fast, {growth:.1f} x as long as on a tenth")
    for name, cost in ("a tenth", small), ("jobmedic", ours), ("peer", theirs):
        print(
            f"  {name:<10}{cost.seconds:7.2f} s{cost.cpu_seconds:7.2f} s of CPU{cost.peak_mib:6.0f} MiB",
            flush=True,
        )
    return ours, theirs, growth


def photos() -> dict[str, bool]:
    ours, pillow, growth = compare(f"{PHOTOS} JPEGs, Pillow", write_photos, PHOTOS, PILLOW)
    return {
        "the same truncated files": ours.errors() == sorted(pillow.output.split()) != [],
        "1.5 times as fast as Pillow": pillow.seconds >= 1.5 * ours.seconds,
        "linear in images": growth <= 12,
    }


def clips() -> dict[str, bool]:
    ours, soundfile, growth = compare(f"{CLIPS} clips, soundfile", write_clips, CLIPS, SOUNDFILE)
    return {
        "the same wrong durations": len(ours.errors()) == int(soundfile.output) > 0,
        "linear in clips": growth <= 12,
    }


def coco() -> dict[str, bool]:
    ours, python, growth = compare(
        f"{COCO_BYTES // 10**6} MB of COCO, json.load", write_coco, COCO_BYTES, JSON_LOAD
    )
    return {
        "the last annotation's defect": ours.errors() == ["instances.json"],
        "less memory than json.load": ours.peak_mib < python.peak_mib,
        "linear in annotations": growth <= 12,
    }


def main() -> None:
    print("check data (targets: 1.5 x Pillow's speed; less memory than json.load; at most 12 x a tenth)")
    parts = [part for part in (photos, clips, coco) if part.__name__ in sys.argv[2:] or len(sys.argv) == 2]
    missed = [target for part in parts for target, met in part().items() if not met]
    if missed:
        sys.exit("missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
