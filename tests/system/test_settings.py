"""A job's settings are found wherever users keep them, and a fix names that place."""

import os

import pytest

from support.harness import PYTHON
from support.seen import with_waiters

WAIT = """
    until_recorded('"kind":"settings".*"path":"%s"' % __import__("re").escape("{last}"))
"""


def settings_of(medic, code, *arguments, files=(), last="train.py"):
    for name, text in dict(files).items():
        (medic.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (medic.folder / name).write_bytes(text.encode())
    # The settings are read, never run.
    medic.file("train.py", with_waiters(WAIT.format(last=last)) + "raise SystemExit\n" + code)
    result = medic.run([PYTHON, "train.py", *arguments])
    result.expect_silence()
    return {
        name: (each["value"], each["origin"], each["key"], each["file"])
        for name, each in result.verdict["settings"].items()
    }


YAML = """\
Train:
  loader:
    batch_size_per_card: 16  # for one GPU
    num_workers: 8
Eval:
  loader: {batch_size_per_card: 2}
cutoff_len: "2048"
"""
JSON = """{"Train": {"loader": {"batch_size_per_card": 16,
\t"num_workers": 8}}, "Eval": {"loader": {"batch_size_per_card": 2}}, "cutoff_len": 2048}"""
TOML = """cutoff_len = 2_048
[Train.loader]
batch_size_per_card = 16
num_workers = 8
[Eval]
loader.batch_size_per_card = 2
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("run.yaml", YAML),
        ("RUN.YML", "\ufeff\r\n" + YAML.replace("\n", "\r\n")),
        ("run.json", JSON),
        ("run.toml", TOML),
    ],
    ids=["yaml", "from-windows", "json", "toml"],
)
def test_a_configuration_file_on_the_command_line(medic, name, text):
    assert settings_of(medic, "", f"--config={name}", files={name: text}, last=name) == {
        "batch_size": (16, "file", "Train.loader.batch_size_per_card", name),
        "evaluation_batch_size": (2, "file", "Eval.loader.batch_size_per_card", name),
        "workers": (8, "file", "Train.loader.num_workers", name),
        "sequence_length": (2048, "file", "cutoff_len", name),
    }


def test_a_file_that_another_includes_comes_second(medic):
    files = {
        "configs/big.yml": "_BASE_: ['base/reader.yml']\nworker_num: 2",
        "configs/base/reader.yml": "worker_num: 8\nTrainReader:\n  batch_size: 24",
    }
    assert settings_of(medic, "", "-c", "configs/big.yml", files=files, last="configs/base/reader.yml") == {
        "batch_size": (24, "file", "TrainReader.batch_size", "configs/base/reader.yml"),
        "workers": (2, "file", "worker_num", "configs/big.yml"),
    }


def test_hydra_with_a_chosen_file_a_chosen_group_and_an_override(medic):
    files = {
        "conf/config.yaml": "imgsz: 320",
        "conf/big.yaml": "defaults:\n  - data: mnist\n  - _self_\nimgsz: 1280",
        "conf/data/mnist.yaml": "batch_size: 512",
        "conf/data/coco.yaml": "batch_size: 4\nnum_workers: 6",
    }
    code = '@hydra.main(version_base=None, config_path="conf", config_name="config")\ndef main(): pass'
    words = "--config-name", "big", "data=coco", "data.num_workers=3"
    assert settings_of(medic, code, *words, files=files, last="conf/data/coco.yaml") == {
        "batch_size": (4, "file", "batch_size", "conf/data/coco.yaml"),
        "workers": (3, "override", "data.num_workers", None),
        "image_size": (1280, "file", "imgsz", "conf/big.yaml"),
    }


CODE = """
# batch_size = 1
NOTE = \'\'\'
n_jobs = 99
\'\'\'
def make(batch_size=2): pass
val_loader = DataLoader(held_out, batch_size=128)
train_loader = DataLoader(
    data, 32,
    num_workers=4,  # was num_workers=16
)
parser.add_argument("--accum_steps", type=int,
                    default=8)
search = GridSearchCV(model, grid, n_jobs=-1)
torch.set_num_threads(6)
data = data.shuffle(50_000)
max_length = 512 * 2
"""


def test_settings_in_code(medic):
    assert settings_of(medic, CODE, "--global_batch_size", "256") == {
        "batch_size": (32, "code", "batch_size", "train.py"),
        "evaluation_batch_size": (128, "code", "batch_size", "train.py"),
        "global_batch_size": (256, "flag", "--global_batch_size", None),
        "accumulation": (8, "code", "--accum_steps", "train.py"),
        "workers": (4, "code", "num_workers", "train.py"),
        "n_jobs": (-1, "code", "n_jobs", "train.py"),
        "threads": (6, "code", "num_threads", "train.py"),
        "shuffle_buffer": (50000, "code", "shuffle_buffer", "train.py"),
    }


def test_files_that_cannot_be_read_cost_only_their_own_settings(medic):
    os.mkfifo(medic.folder / "pipe.yaml")
    laughs = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    files = {
        "broken.yaml": "batch_size: [1",
        "deep.json": "[" * 40000,
        "laughs.yaml": laughs,
        "loop.yaml": "base: loop.yaml\nself: &x [*x]",
        "broken.toml": "batch_size = = 3",
    }
    found = settings_of(medic, "n_jobs = 3", "pipe.yaml", "absent.yaml", *files, files=files)
    assert found == {"n_jobs": (3, "code", "n_jobs", "train.py")}


GREEDY = """
    until_recorded('"kind":"settings"')
    held = []
    while True:
        held.append(b"x" * (4 << 20))
"""


@pytest.mark.parametrize(
    ("config", "flags", "fix"),
    [
        ("data:\n  batch_size: 32", "", "in run.yaml, line 2, change data.batch_size from 32 to 16"),
        ("batch_size: 32", "--batch_size 8", "use --batch_size 4 in place of --batch_size 8"),
        ("batch_size: 8", "--batch_size 8", "--batch_size 8; run.yaml sets batch_size too"),
        ("batch_size: 8\ngradient_accumulation_steps: 4", "", "set gradient_accumulation_steps to 8"),
        ("batch_size: 1\ncutoff_len: 4096", "", "change cutoff_len from 4096 to 2048"),
        ("batch_size: 1\nimgsz: 1280", "", "change imgsz from 1280 to 960"),
    ],
)
def test_the_first_fix_names_the_place(medic, memory_group, config, flags, fix):
    medic.file("run.yaml", config)
    medic.file("train.py", with_waiters(GREEDY))
    result = medic.run([PYTHON, "train.py", "run.yaml", *flags.split()], under=memory_group(150).enter)
    result.expect("host.oom")
    assert fix in result.verdict["fixes"][0]["text"]


@pytest.mark.parametrize(
    "statement", ["import conf.base", "from conf import base", "from conf.base import *"]
)
def test_a_module_of_settings_that_the_script_imports(medic, statement):
    found = settings_of(medic, statement, files={"conf/base.py": "BATCH_SIZE = 192\n"}, last="conf/base.py")
    assert found["batch_size"] == (192, "code", "BATCH_SIZE", "conf/base.py")
