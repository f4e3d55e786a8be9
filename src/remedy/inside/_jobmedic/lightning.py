"""Lightning 2, under either name: a smaller batch with more accumulation, and resuming.

Lightning counts in batches. Here a `batch` is the job's own, and a `piece` is what the loader now yields.
"""

import contextlib
import inspect
import itertools
import math
import sys
import weakref

from . import (
    WISHES,
    around,
    batches,
    caller,
    checkpoints,
    evaluation_part_of,
    loaders,
    meet_trainer,
    note,
    or_refuse,
    part_of,
    refuse,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

COUNTS = ("ready", "started", "processed", "completed")
LIMITS = {"sanity_check": "val", "validate": "val", "test": "test", "predict": "predict"}
TUNERS = ("BatchSizeFinder", "LearningRateFinder")


def length_of(loader: "Any") -> "int | None":
    try:
        return len(loader)
    except (TypeError, NotImplementedError):
        return None


def limited(length: "int | None", limit: float) -> "int | None":
    if isinstance(limit, int):
        return limit if length is None else min(length, limit)
    return None if length is None else int(length * limit)


def callback_among(trainer: "Any", names: "tuple[str, ...]") -> "str | None":
    kinds = (kind.__name__ for callback in trainer.callbacks for kind in type(callback).__mro__)
    return next((kind for kind in kinds if kind in names), None)


class Fit:
    """What has been done to one trainer."""

    def __init__(self) -> None:
        self.place = caller()
        self.changes: dict[str, tuple[Any, Any]] = {}
        self.loaders = 0  # that the training has asked for this time
        self.loader: Any = None
        self.parts = 1  # pieces in a full batch
        self.batches: int | None = None  # in an epoch
        self.last: list[int] = []  # the pieces of an epoch's last batch, if it is short
        self.between_checks: int | None = None  # batches from one validation to the next
        self.dice: batches.Dice | None = None
        self.saved_parts: int | None = None  # in the checkpoint, until its counts have been converted
        self.must_seek = False

    def asked(self, trainer: "Any", name: str) -> "Any":
        now = getattr(trainer, name)
        asked, given = self.changes.get(name, (now, now))
        return asked if given == now else now

    def change(self, trainer: "Any", name: str, given: "Any") -> None:
        asked = self.asked(trainer, name)
        self.changes[name] = asked, given
        setattr(trainer, name, given)
        # A fraction stays right for the smaller batch.
        if isinstance(asked, int):
            note("trainer", self.place, name, asked, given)

    def scale_limit(self, trainer: "Any", name: str, length: "int | None", parts: int) -> None:
        limit = self.asked(trainer, name)
        count = limit if isinstance(limit, int) else limited(length, limit) if limit < 1 else None
        if count:
            self.change(trainer, name, count * parts)

    def pieces(self, parts: int) -> "int | None":
        """In an epoch, if a batch has so many."""
        if self.batches is None or not self.last:
            return self.batches and self.batches * parts
        size: int = self.loader.batch_sampler.whole.batch_size // parts
        return (self.batches - 1) * parts + math.ceil(sum(self.last) / size)


fits: "weakref.WeakKeyDictionary[Any, Fit]" = weakref.WeakKeyDictionary()


def fit_of(trainer: "Any") -> Fit:
    if trainer not in fits:
        fits[trainer] = Fit()
    return fits[trainer]


def check_accumulation(trainer: "Any", loader: "Any") -> None:
    module = trainer.lightning_module
    obstacles = {
        "automatic_optimization=False": not module.automatic_optimization,
        "training_step(dataloader_iter)": "dataloader_iter"
        in inspect.signature(module.training_step).parameters,
        type(trainer.strategy).__name__: trainer.strategy.handles_gradient_accumulation,
        "CombinedLoader": fit_of(trainer).loaders > 1,
    }
    obstacle = next((name for name, is_there in obstacles.items() if is_there), None)
    obstacle = obstacle or callback_among(trainer, ("GradientAccumulationScheduler", "BatchSizeFinder"))
    if obstacle:
        refuse("accumulation", obstacle)
    if not batches.has_plain_batches(loader):
        refuse("own-batches", type(getattr(loader, "batch_sampler", None) or loader).__name__)


def keep_schedule(trainer: "Any", fit: Fit, length: "int | None") -> None:
    fit.change(trainer, "accumulate_grad_batches", fit.asked(trainer, "accumulate_grad_batches") * fit.parts)
    fit.scale_limit(trainer, "limit_train_batches", length, fit.parts)
    if fit.between_checks and isinstance(fit.asked(trainer, "val_check_interval"), int):
        interval = fit.between_checks * fit.parts
        if trainer.check_val_every_n_epoch is not None and fit.between_checks == fit.batches:
            interval = fit.pieces(fit.parts) or interval
        fit.change(trainer, "val_check_interval", interval)


def prepare_training(trainer: "Any", loader: "Any", place: str) -> "Any":
    fit = fit_of(trainer)
    fit.loaders += 1
    if "train_halvings" in WISHES:
        check_accumulation(trainer, loader)
    if fit.loaders > 1 or not batches.has_plain_batches(loader):
        fit.loader = None
        return loader
    asked = loader.batch_sampler.batch_size
    given = part_of(asked)
    length = length_of(loader)
    fit.parts, fit.loader = asked // given, batches.in_pieces(loader, given)
    fit.batches = limited(length, fit.asked(trainer, "limit_train_batches"))
    sampler = fit.loader.batch_sampler
    is_cut = isinstance(sampler, batches.Pieces)
    fit.last = sampler.of_last_batch() if is_cut and fit.batches == length else []
    fit.dice = fit.dice or (batches.Dice(fit.loader) if is_cut else None)
    interval = fit.asked(trainer, "val_check_interval")
    if getattr(trainer, "_val_check_time_interval", None) is None:
        of_epoch = max(1, int(fit.batches * interval)) if fit.batches and is_cut else None
        fit.between_checks = interval if isinstance(interval, int) else of_epoch
    if fit.parts > 1:
        note("trainer", place, "batch_size", asked, given)
        keep_schedule(trainer, fit, length)
    checkpoints.add_to_history(parts=fit.parts)
    return fit.loader


def prepare_evaluation(trainer: "Any", loader: "Any", place: str, stage: str) -> "Any":
    asked = getattr(getattr(loader, "batch_sampler", None), "batch_size", None)
    if not isinstance(asked, int):
        return loader
    given = evaluation_part_of(asked)
    note("trainer", place, "evaluation_batch_size", asked, given)
    fit_of(trainer).scale_limit(
        trainer, f"limit_{LIMITS[stage]}_batches", length_of(loader), -(-asked // given)
    )
    return batches.resized(loader, given)


def prepare_loader(original: "Any", connector: "Any", loader: "Any", shuffle: bool, mode: "Any") -> "Any":
    prepared = original(connector, loader, shuffle=shuffle, mode=mode)
    place = fit_of(connector.trainer).place
    with contextlib.suppress(TypeError):  # a list of batches will do for a loader
        place = loaders.places.get(loader, place)
    with or_refuse():
        if mode.value == "train":
            return prepare_training(connector.trainer, prepared, place)
        if "evaluation_halvings" in WISHES:
            return prepare_evaluation(connector.trainer, prepared, place, mode.value)
    return prepared


def set_up_data(original: "Any", loop: "Any") -> None:
    fit_of(loop.trainer).loaders = 0
    original(loop)


def weigh_step(original: "Any", loop: "Any", *args: "Any", **kwargs: "Any") -> "Any":
    """An epoch's last batch is short, and each of its pieces must count for as many samples as it has."""
    result = original(loop, *args, **kwargs)
    fit = fit_of(loop.trainer)
    piece = loop.trainer.fit_loop.epoch_loop.batch_idx - ((fit.batches or 0) - 1) * fit.parts
    if fit.parts > 1 and 0 <= piece < len(fit.last) and result.closure_loss is not None:
        result.closure_loss = result.closure_loss * (fit.parts * fit.last[piece] / sum(fit.last))
    return result


def by_batches(original: "Any", loop: "Any", *args: "Any", **kwargs: "Any") -> "Any":
    """Asks the loop as with whole batches: not between pieces, and in their count."""
    trainer, progress = loop.trainer, loop.batch_progress
    fit = fit_of(trainer)
    if fit.parts == 1:
        return original(loop, *args, **kwargs)
    current, total, between = progress.current.ready, progress.total.ready, trainer.val_check_batch
    limit = trainer.limit_train_batches
    if current % fit.parts != 0 and not loop._num_ready_batches_reached():
        return False
    pieces = fit.pieces(fit.parts)
    before = (total - current) * fit.batches // pieces if pieces else math.ceil((total - current) / fit.parts)
    progress.current.ready = math.ceil(current / fit.parts)
    progress.total.ready = before + progress.current.ready
    trainer.val_check_batch = fit.between_checks or between
    trainer.limit_train_batches = fit.asked(trainer, "limit_train_batches")
    try:
        return original(loop, *args, **kwargs)
    finally:
        progress.current.ready, progress.total.ready, trainer.val_check_batch = current, total, between
        trainer.limit_train_batches = limit


def update_rates(original: "Any", loop: "Any", interval: str, *args: "Any", **kwargs: "Any") -> None:
    """A scheduler's `frequency` counts batches."""
    if interval == "step":
        by_batches(original, loop, interval, *args, **kwargs)
    else:
        original(loop, interval, *args, **kwargs)


def whole_step(path: str) -> "int | None":
    if not checkpoints.is_complete(path):
        return None
    load = batches.torch().load
    options = {"mmap": True, "weights_only": False}
    known = {name: value for name, value in options.items() if name in inspect.signature(load).parameters}
    saved = load(path, map_location="cpu", **known)
    return int(saved["global_step"]) if "optimizer_states" in saved and "loops" in saved else None


def parts_when_saved(path: str) -> int:
    written = checkpoints.written_at(path)
    earlier = [entry for entry in checkpoints.read_history() if "parts" in entry and entry["time"] <= written]
    return int(earlier[-1]["parts"]) if earlier else 1


def restore(original: "Any", connector: "Any", path: "Any" = None, *args: "Any", **kwargs: "Any") -> None:
    """By now the callbacks know their folders, and nothing has been loaded."""
    trainer = connector.trainer
    if trainer.state.fn != "fit":
        original(connector, path, *args, **kwargs)
        return
    with or_refuse():
        folders = [
            str(each.dirpath) for each in trainer.checkpoint_callbacks if getattr(each, "dirpath", None)
        ]
        chosen = checkpoints.choose(folders, r".*\.ckpt", lambda file: file, whole_step)
        if chosen is not None and callback_among(trainer, TUNERS):
            refuse("several", callback_among(trainer, TUNERS))
        fit = fit_of(trainer)
        fit.dice, fit.must_seek = None, chosen is not None
        path = chosen or path
        fit.saved_parts = parts_when_saved(str(path)) if path else None
    if chosen is not None and "weights_only" in inspect.signature(original).parameters:
        # The job itself has just written it, with whatever its hyperparameters hold.
        args, kwargs = (), {"weights_only": False}
    original(connector, path, *args, **kwargs)


def restore_callbacks(original: "Any", connector: "Any") -> None:
    """In a new version's folder, ModelCheckpoint would forget which checkpoint is the best so far."""
    saved = connector._loaded_checkpoint
    for callback in connector.trainer.checkpoint_callbacks if fit_of(connector.trainer).must_seek else ():
        state = saved.get("callbacks", {}).get(callback.state_key, {})
        if "dirpath" in state:
            state["dirpath"] = callback.dirpath
        callback._last_global_step_saved = saved["global_step"]
    original(connector)


def convert_counts(loop: "Any", fit: Fit, saved_parts: int) -> None:
    progress = loop.batch_progress
    done, then, now = progress.current.processed, fit.pieces(saved_parts), fit.pieces(fit.parts)
    before = progress.total.processed - done
    before = before * now // then if then and now else before * fit.parts // saved_parts
    if now and then and done >= then:
        place = now
    else:
        # Gradients are not saved, so the pieces since the last step are done again.
        together = loop.trainer.accumulate_grad_batches
        place = done * fit.parts // saved_parts // together * together
    for tracker, count in ((progress.current, place), (progress.total, before + place)):
        shift = count - tracker.processed
        for name in COUNTS:
            setattr(tracker, name, getattr(tracker, name) + shift)


def validate_again(loop: "Any") -> None:
    """A step is saved before the validation that follows it, which Lightning would then leave out."""
    progress, validation = loop.batch_progress, loop.val_loop.batch_progress
    if progress.total.completed == progress.total.processed or not loop._should_check_val_fx(None):
        return
    progress.increment_completed()
    validation.current.reset()
    validation.is_last_batch = False
    # This is how it knows one that was cut short.
    validation.total.ready = validation.total.started = validation.total.completed + 1
    validation.total.processed = validation.total.completed


def reset_loop(original: "Any", loop: "Any") -> None:
    fit = fit_of(loop.trainer)
    saved_parts, fit.saved_parts = fit.saved_parts, None
    with or_refuse():
        if saved_parts is not None and fit.loader is not None:
            convert_counts(loop.epoch_loop, fit, saved_parts)
        epochs = loop.epoch_progress.current
        # With max_steps it would go back into the epoch that has ended, and count that as one more.
        if fit.must_seek and epochs.ready == epochs.processed:
            inspect.getattr_static(type(loop).__base__, "restarting").fset(loop, False)
        if fit.must_seek:
            validate_again(loop.epoch_loop)
    original(loop)


def validations_in(trainer: "Any", fit: Fit, epoch: int, done: int) -> int:
    every, between = trainer.check_val_every_n_epoch, fit.between_checks
    if not trainer.enable_validation or not between or (every and (epoch + 1) % every != 0):
        return 0
    before = 0 if every else epoch * (fit.batches or 0)
    return (before + done) // between - before // between


def draw_validations(loop: "Any", count: int) -> None:
    if count > 0 and loop.val_loop._combined_loader is None:
        loop.trainer.validating = True
        loop.val_loop.setup_data()
        loop.trainer.training = True
    for _ in range(count):
        for loader in getattr(loop.val_loop._combined_loader, "flattened", ()):
            if isinstance(loader, batches.torch().utils.data.DataLoader):
                batches.draw_epoch(loader, length_of(loader) or 0)


def replay_order(loop: "Any", fit: Fit, start: "Callable[[], object]") -> None:
    """Lightning saves no random state. Resumed, it would shuffle as in epoch 1, and begin at its top."""
    trainer, loader = loop.trainer, fit.loader
    epoch, done = trainer.current_epoch, math.ceil(loop.batch_progress.current.ready / fit.parts)
    if loader.persistent_workers:
        batches.draw_seed(loader)
    for past in range(epoch):
        batches.draw_epoch(loader, fit.batches or 0)
        draw_validations(loop, validations_in(trainer, fit, past, fit.batches or 0))
    if done == 0:
        start()
        return
    at_top = batches.Dice(loader)
    if not loader.persistent_workers:
        batches.draw_seed(loader)
    rest = iter(loader.batch_sampler.whole)
    for _ in itertools.islice(rest, done):
        pass
    is_due = loop.val_loop.restarted_mid_evaluation
    draw_validations(loop, validations_in(trainer, fit, epoch, done) - is_due)
    here = batches.Dice(loader)
    at_top.restore()
    loader.batch_sampler.begun = rest
    start()
    here.restore()


def start_epoch(original: "Any", loop: "Any", fetcher: "Any") -> None:
    original(loop, fetcher)
    fit = fit_of(loop.trainer)
    if fit.loader is not None and not fit.must_seek:
        fit.loader.batch_sampler.begun = None
    if not fit.must_seek:
        return
    fit.must_seek = False
    done = loop.batch_progress.current.ready
    if fit.dice is not None and fit.loader is not None:
        with or_refuse():
            fit.dice.restore()
            replay_order(loop, fit, lambda: iter(fetcher))
        fetcher.fetched = done
        fetcher.done = done >= loop.trainer.num_training_batches
    elif not any(hasattr(loader, "load_state_dict") for loader in fetcher.combined_loader.flattened):
        # There is no other way forward in a stream.
        fetcher.fetched -= done
        for _ in range(done):
            next(fetcher, None)


def fit_model(original: "Any", trainer: "Any", *args: "Any", **kwargs: "Any") -> "Any":
    meet_trainer(sys.modules[original.__module__].__file__ or "")
    result = original(trainer, *args, **kwargs)
    checkpoints.end_training()
    return result


def meet(original: "Any", connector: "Any", trainer: "Any") -> None:
    """Trainer's own __init__ is left as it is, since LightningCLI reads its source."""
    fit_of(trainer)
    original(connector, trainer)


def patch(module: "Any") -> None:
    package = module.__name__[: -len(".trainer.trainer")]
    around(module.Trainer, "_fit_impl", fit_model)
    if not any(wish in WISHES for wish in ("resume", "train_halvings", "evaluation_halvings")):
        return
    wrappers: dict[str, dict[str, Callable[..., Any]]] = {
        "trainer.connectors.data_connector._DataConnector": {"_prepare_dataloader": prepare_loader},
        "trainer.connectors.checkpoint_connector._CheckpointConnector": {
            "__init__": meet,
            "_restore_modules_and_callbacks": restore,
            "restore_callbacks": restore_callbacks,
        },
        "loops.fit_loop._FitLoop": {"setup_data": set_up_data, "reset": reset_loop},
        "loops.training_epoch_loop._TrainingEpochLoop": {
            "on_run_start": start_epoch,
            "_should_check_val_fx": by_batches,
            "_update_learning_rates": update_rates,
        },
        "loops.optimization.automatic._AutomaticOptimization": {"_training_step": weigh_step},
    }
    found = []
    for path, methods in wrappers.items():
        home, _, name = f"{package}.{path}".rpartition(".")
        found += [(getattr(sys.modules.get(home), name, None), *method) for method in methods.items()]
    if all(hasattr(kind, name) and kind is not None for kind, name, _ in found):
        for kind, name, wrapper in found:
            around(kind, name, wrapper)
    elif "must_resume" in WISHES or "train_halvings" in WISHES:
        around(module.Trainer, "fit", lambda *_, **__: refuse("unknown", "Lightning 2 is needed"))
