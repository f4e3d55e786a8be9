"""Only a person's words around a log report a symptom. The same words from the job are data."""

import pytest


def steps(first, last):
    return "".join(f"step {n}/100\n" for n in range(first, last + 1))


DATA = [
    "sample: a picture hanging on the wall",
    "Sample 3: the program hangs when I press save",
    "[generated] it just hangs here",
    "ASSISTANT: If training is stuck, it hangs forever",
    "REF: the download never finishes",
    "prediction 12 => my job is stuck",
    "a picture hanging on the wall",
    "The lake froze and the ferry was stuck.",
    "Generated samples:\nthe sky is blue\nmy program hangs at start",
    '{"id": 4, "body": "the process hangs"}',
    "17,the server hangs after login,negative",
    "17\tthe server hangs after login",
    "| 17 | the server hangs after login |",
    "[00:01.000 --> 00:04.000] and then it hangs",
    "1089-134686-0001 THE PROCESS HUNG",
    '"and then the program froze"',
    "2025-01-02 03:04:05 classified: app hangs at launch",
    "sample: my loss is not decreasing at all",
    "prompt: why the loss suddenly explodes",
    "生成：电脑运行的时候卡住了",
    "识别结果: 程序没有响应",
    "样本3：训练到一半就卡死",
    "他的车卡在了泥里",
    "用户：训练一段时间后loss变成nan",
]

REMARKS = [
    "and then it hangs for hours",
    "Training gets stuck here, with no error.",
    "Problem: the script never finishes",
    "Actual behavior: it hangs",
    "After the last step the process just hangs and I have to kill it.",
    "Stuck at this point",
    "DeepSpeed hangs with two cards",
    "<-- hangs here",
    "问题描述：训练卡住了",
    "然后就一直卡在这里",
]


@pytest.mark.parametrize("text", DATA)
def test_a_jobs_words_are_data(medic, text):
    medic.read(steps(1, 100) + text).expect_silence()
    medic.read(text + "\n" + steps(1, 40)).expect_silence()


@pytest.mark.parametrize("text", REMARKS)
def test_a_persons_words_report_a_hang(medic, text):
    medic.read(steps(1, 100) + text).expect("hang.unknown")
    medic.read(text + "\n" + steps(1, 40)).expect("hang.unknown")


def test_words_between_two_steps_are_the_jobs_unless_they_stand_between_blocks(medic):
    medic.read(steps(1, 20) + "my program hangs\n" + steps(21, 40)).expect_silence()
    medic.read(f"```\n{steps(1, 20)}```\nmy program hangs\n```\n{steps(21, 40)}```").expect("hang.unknown")
    medic.read(steps(1, 20) + "it hangs, and so does a second run:\n" + steps(1, 20)).expect("hang.unknown")
