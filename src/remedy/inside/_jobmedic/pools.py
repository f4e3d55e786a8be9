"""Caps the processes of joblib's pools, which scikit-learn's `n_jobs` starts."""

from . import WISHES, around, caller, note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def patch(module: "Any") -> None:
    def construct(original: "Any", pool: "Any", *args: "Any", **kwargs: "Any") -> None:
        original(pool, *args, **kwargs)
        asked = getattr(pool, "n_jobs", None)
        if not isinstance(asked, int):
            return
        # -1 is every core, and -2 all but one.
        count = asked if asked >= 0 else module.cpu_count() + 1 + asked
        if count > WISHES["most_jobs"]:
            pool.n_jobs = WISHES["most_jobs"]
        if count > 1:
            note("loader", caller(), "n_jobs", asked, pool.n_jobs)

    if "most_jobs" in WISHES:
        around(module.Parallel, "__init__", construct)
