"""Put on a job's PYTHONPATH by jobmedic, to change its data loaders and its trainer, or for --inspect.

It runs in every Python of the job from 3.6 on, so it imports nothing until the job imports one of those.
"""

import importlib.machinery
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
# Which of our modules patches which of the job's.
PATCHERS = {
    "torch.utils.data.dataloader": "loaders",
    "paddle.io.reader": "loaders",
    "paddle.fluid.reader": "loaders",
    "joblib.parallel": "pools",
    "transformers.trainer": "huggingface",
    "transformers.training_args": "huggingface",
    "lightning.pytorch.trainer.trainer": "lightning",
    "pytorch_lightning.trainer.trainer": "lightning",
}
if "JOBMEDIC_LOADERS" not in os.environ:
    PATCHERS.clear()
INSPECTED = ("sys", "threading", "traceback") if "JOBMEDIC_INSPECT" in os.environ else ()
PATCHERS.update(dict.fromkeys(INSPECTED, "inspection"))


def patch(name: str, module: "Any") -> None:
    # The folder is gone if the job has outlived jobmedic.
    if os.path.isdir(HERE):
        importlib.import_module("_jobmedic." + PATCHERS[name]).patch(module)


class PatchingFinder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec: Any = None
        if name == "_jobmedic":
            # In a zip file of this name, its frames are not taken for the job's own code.
            return importlib.machinery.PathFinder.find_spec(name, [os.path.join(HERE, "site-packages")])
        if name in PATCHERS:
            spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: "Any") -> None:
            del spec.loader.exec_module
            execute(module)
            patch(name, module)

        spec.loader.exec_module = exec_module
        return spec


def run_the_one_that_this_hides() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    spec: Any = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


sys.meta_path.insert(0, PatchingFinder())
for loaded in [name for name in INSPECTED if name in sys.modules]:
    patch(loaded, sys.modules[loaded])
run_the_one_that_this_hides()
