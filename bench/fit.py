"""fit's prediction beside the kernel's own count of the peak, and beside 16 bytes a parameter. Needs root."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from cgroup import memory_group
from overhead import report

MIB = 1 << 20
TUNED_ON = {"cnn": (64, None), "transformer": (32, None), "loader": (32, 8)}  # batch size and workers
HELD_OUT = {"trainer": (64, None), "paddle": (64, None), "lstm": (96, None)}
JOBS = TUNED_ON | HELD_OUT


def run_in_cgroup(command: list[str], limit: int | None = None) -> tuple[int, str, int]:
    """The exit status, the output and the peak, in a new cgroup inside our own."""
    with memory_group(limit) as (enter, peak):
        done = subprocess.run([*enter, *command], capture_output=True, text=True, check=False)
        return done.returncode, done.stdout, int(peak.read_text())


def compare(binary: str, frameworks: Path, name: str, folder: Path) -> tuple[float, bool]:
    """The error, and whether the other targets are met."""

    def job(batch: int, workers: int | None, steps: int) -> list[str]:
        python = str(frameworks / ("wheels" if name == "paddle" else "torch") / "bin/python")
        if name in HELD_OUT:
            (folder / "config.json").write_text(json.dumps({"batch_size": batch, "steps": steps}))
            return [
                python,
                str(Path(__file__).with_name("fit_held_out.py")),
                name,
                str(folder / "config.json"),
            ]
        flags = ["--batch_size", str(batch), *([] if workers is None else ["--num_workers", str(workers)])]
        return [python, str(Path(__file__).with_name("fit_jobs.py")), name, *flags, "--steps", str(steps)]

    batch, workers = JOBS[name]
    # It also brings the job's files into the page cache, which a later cgroup is then not charged for.
    subprocess.run(job(2, workers, 1), capture_output=True, check=True)
    _, output, peak = run_in_cgroup(job(batch, workers, 8))
    limit = peak * 2 // 3
    asked = [
        binary,
        "fit",
        "--yes",
        "--json",
        "--memory",
        f"{limit // MIB}M",
        "--",
        *job(batch, workers, 1000),
    ]
    answer = json.loads(subprocess.run(asked, stdout=subprocess.PIPE, check=False).stdout)
    low, expected, high = (answer["host"][key] for key in ("low", "expected", "high"))
    reach = batch / max(probe["batch_size"] for probe in answer["probes"])
    by_parameters = 16 * int(re.findall(r"(\d+) parameters", output)[0])
    title = f"{name}{' (held out)' if name in HELD_OUT else ''}, {reach:.1f} x the largest probe"
    report(
        title,
        f"{expected // MIB} MiB",
        f"{expected / peak:.2f} x the measured {peak // MIB} MiB",
        "none",
        True,
    )
    within = report(
        "  its range", f"{low // MIB} to {high // MIB} MiB", "", "holds the peak", low <= peak <= high
    )
    beside = f"{by_parameters / peak:.2f} x the measured"
    report("  16 bytes a parameter", f"{by_parameters // MIB} MiB", beside, "none", True)
    safe = answer["largest_batch"]
    ran = safe is not None and run_in_cgroup(job(safe["batch_size"], safe["workers"], 8), limit)[0] == 0
    report(
        f"  called safe under {limit // MIB} MiB", f"batch {safe and safe['batch_size']}", "", "it runs", ran
    )
    return abs(expected / peak - 1), within and ran


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("frameworks", type=Path, help="the folder that install-frameworks.sh filled")
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [compare(options.binary, options.frameworks, name, Path(folder)) for name in options.jobs]
    error = statistics.median(error for error, _ in results)
    close = report("median error", f"{error:.1%}", "", "at most 10%", error <= 0.1)
    return 0 if close and all(met for _, met in results) else 1


if __name__ == "__main__":
    sys.exit(main())
