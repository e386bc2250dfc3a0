"""Takes the place of `create_predictor`: serves a hit, or else has Paddle optimise, and stores."""

from __future__ import annotations

import contextlib
import os
import sys
from functools import partial
from types import ModuleType
from typing import Any

from paddle_compile_hooks.accelerate import comparisons, wiring
from paddle_compile_hooks.accelerate.cache import (
    Declined,
    Unsuitable,
    key,
    last,
    legacy,
    model_of,
    native,
    pir,
)
from paddle_compile_hooks.accelerate.cache.admission import Admission
from paddle_compile_hooks.accelerate.cache.entries import Maker
from paddle_compile_hooks.accelerate.cache.shadows import Shadows
from paddle_compile_hooks.accelerate.cache.store import Damaged, Store
from paddle_compile_hooks.accelerate.replacing import replace
from paddle_compile_hooks.accelerate.verification import StandDown
from paddle_compile_hooks.runtime import faults, system
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.patches import MissingTarget, Patches, locate
from paddle_compile_hooks.runtime.wrappers import Function
from paddle_compile_hooks.shared import cache_outcomes, capabilities, options

NAME = "cache"  # among the comparisons of `--verify`

_CREATE = "paddle.inference:create_predictor"
_NEVER_CACHED = {
    "paddle.inference:PredictorPool.__init__": "a PredictorPool",
    "paddle.base.core:create_paddle_predictor": "a predictor of create_paddle_predictor",
}

current: Cache | None = None


class NotAHit(RuntimeError):
    """The job requires the cache, and the cache cannot serve one of its predictors."""


class _Request:
    """One call of `create_predictor` that the cache can serve."""

    def __init__(
        self, maker: Maker, store: Store, name: str, settings: Any, configs: list[Any]
    ) -> None:
        self.maker, self._store, self._configs = maker, store, configs
        parts = key.parts_of(settings)
        self._refusal_key = key.digest([parts, maker.model.stamp()])  # it takes no hashing
        store.check_not_refused(self._refusal_key)
        self._parts = {**maker.model.hash(), **parts}
        self.key = key.digest(self._parts)
        self._label = {"model": name, "paddle": capabilities.imported().version}
        # Paddle lets a `Config` serve one predictor, so the job's own goes first and copies follow:
        # for a miss after a hit that failed, for the trial, and for a shadow or a last resort.
        configs[:0] = [capabilities.core().AnalysisConfig(configs[0]) for _ in range(3)]

    def next_config(self) -> Any:
        return self._configs.pop()

    def load(self) -> Any:
        with last.working(), self._store.open_trusted(self.key) as entry:
            predictor = self.maker.load(self.next_config(), entry)
            entry.mark_as_used()
        return predictor

    def cause_of_miss(self, error: Exception) -> str:
        if isinstance(error, FileNotFoundError):
            return key.cause_of_miss(self._label["model"], self._parts, self._store.headers())
        if isinstance(error, Damaged):
            return "the entry was damaged"
        return f"the entry could not be loaded ({_reason_of(error)})"

    def store(self, live: native.Start, cause: str) -> str | None:
        """Returns why the predictor was not stored, or None if it was."""
        try:
            weights, blobs = self.maker.contents(live)
            header = {"key": self.key, "parts": self._parts, "cause": cause, **self._label}
            with self._store.draft({**header, **weights}, blobs):
                self.maker.check_reads_back(self.next_config(), weights, live)
                self.maker.model.check_unchanged()
                if any(counts.differences for counts in comparisons.BY_FIX.values()):
                    raise Declined("a fix has differed from Paddle in this job")
        except Exception as error:
            reason = _reason_of(error)
            if isinstance(error, OSError) and error.errno:
                reason = f"its entry cannot be written: {error.strerror}"
            if type(error) is not Declined:  # such a reason lies in this launch alone
                facts = {"entry": self.key, "size": self.maker.model.size, "reason": reason}
                refusal = {"key": self._refusal_key, **self._label, **facts}
                self._store.refuse(refusal, is_final=isinstance(error, Unsuitable))
            return reason
        return None


class Cache:
    def __init__(self, directory: str, patches: Patches, cpp: bool) -> None:
        self.directory = directory
        self.is_required = False
        self._admission = Admission(patches, cpp)
        self._shadows: Shadows | None = None
        self._said: set[str] = set()
        if self._admission.objection is None:
            self._connect(patches)
        if "paddle.inference" in sys.modules:
            original = getattr(*locate(_CREATE))
            replace(patches, _CREATE, self._create)
            _follow_early_imports(patches, original, getattr(*locate(_CREATE)))
        else:
            faults.say(f"not caching: Paddle {capabilities.imported().version} is too old")
        for target, what in _NEVER_CACHED.items():
            with contextlib.suppress(MissingTarget):
                replace(patches, target, self._declining(what))
        patches.set(sys.modules[__name__], "current", self)

    def _connect(self, patches: Patches) -> None:
        has_pir = capabilities.imported().has_pir
        calls = {**native.CALLS, **(pir.calls() if has_pir else {})}
        replaces = {**legacy.REPLACES, **(pir.REPLACES if has_pir else {})}
        try:
            wiring.connect(patches, NAME, calls, replaces)
        except StandDown as reason:
            self._admission.objection = str(reason)
            return
        if comparisons.is_verifying():
            self._shadows = Shadows(patches, comparisons.BY_FIX[NAME])

    def _create(self, create: Function, *args: Any, **kwargs: Any) -> Any:
        if current is not self or kwargs or len(args) != 1 or not hasattr(args[0], "prog_file"):
            return create(*args, **kwargs)
        (config,) = args
        configs, model = [config], model_of(config) or "a model"
        last.forget()
        try:
            with contextlib.ExitStack() as stack:
                with last.working():
                    request = self._request(create, configs, model, stack)
                return self._serve(request, model)
        except Exception as error:
            reason = _reason_of(error)
        if self.is_required:
            raise _failure(model, reason)
        # An error of the model's own is raised here, as Paddle words it.
        predictor = create(configs.pop())
        last.outcome = cache_outcomes.declined(reason)
        self._say(f"not caching {model}: {reason}")
        return predictor

    def _request(
        self, create: Function, configs: list[Any], name: str, stack: contextlib.ExitStack
    ) -> _Request:
        (config,) = configs
        generation, is_translated, settings = self._admission.admit(config)
        try:
            os.makedirs(self.directory, 0o700, exist_ok=True)
            store = stack.enter_context(Store(self.directory))
        except OSError as error:
            raise Declined(f"the cache's folder cannot be used: {error.strerror}") from error
        store.check_trust()
        paths = config.prog_file(), config.params_file()
        model = key.Model(*(stack.enter_context(open(path, "rb")) for path in paths))  # noqa: SIM115
        maker = Maker(create, generation, is_translated, model)
        return _Request(maker, store, name, settings, configs)

    def _serve(self, request: _Request, model: str) -> Any:
        try:
            cached = request.load()
        except Declined:
            raise
        except PermissionError as error:
            raise Declined(f"its entry cannot be read: {error.strerror}") from error
        except Exception as error:  # whatever is wrong with the entry, a new one replaces it
            cause = request.cause_of_miss(error)
        else:
            last.outcome = cache_outcomes.HIT
            if self._shadows is None:
                return cached
            paddles = request.maker.create(request.next_config())
            self._shadows.add(paddles, cached, partial(self._discard, model, request.key))
            return paddles
        if self.is_required:
            raise Declined(cause)
        return self._miss(request, model, cause)

    def _miss(self, request: _Request, model: str, cause: str) -> Any:
        live = request.maker.optimise(request.next_config())
        with last.working():
            refusal = request.store(live, cause)
        last.outcome = cache_outcomes.miss(cause, refusal)
        if refusal:
            self._say(f"not storing {model}: {refusal} (a miss: {cause})")
        elif self._shadows is not None:
            with faults.contained("verifying the cache"):
                discard = partial(self._discard, model, request.key)
                self._shadows.add(live.predictor, request.load(), discard)
        return live.predictor

    def _discard(self, model: str, entry_key: str) -> None:
        self._say(
            f"the cached {model} differed from Paddle's own, whose answers this job has. "
            "Run without the cache, and report this."
        )
        with Store(self.directory) as store:
            store.discard(entry_key)

    def _declining(self, what: str) -> Function:
        reason = "only those of paddle.inference.create_predictor are cached"

        def decline(create: Function, *args: Any, **kwargs: Any) -> Any:
            if current is self:
                if self.is_required:
                    raise _failure(what, reason)
                self._say(f"not caching {what}: {reason}")
            return create(*args, **kwargs)

        return decline

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            faults.say(message)


def install(choice: options.Choice, hooks: Hooks, cpp: bool) -> None:
    """Turns the cache on. A process has one, so the first folder that is asked for stays."""
    if current is None and choice.cache:
        with hooks.installing("starting the cache"):
            Cache(choice.cache, hooks.patches, cpp)
    if current is not None and current.directory != choice.cache:
        faults.say(f"not caching in {choice.cache}: this job has the cache {current.directory}")
    if choice.require_cache:
        if current is None:
            raise _failure("this job", "the cache could not be turned on")
        hooks.patches.set(current, "is_required", True)


def _reason_of(error: Exception) -> str:
    faults.raise_if_the_jobs(error)
    return str(error) if isinstance(error, (Declined, OSError)) else faults.cause_of(error)


def _failure(what: str, reason: str) -> NotAHit:
    """Returns the error of `--require-cache`. The command fails even if the job swallows that."""
    message = f"the cache is required, and {what} is not a hit: {reason}"
    faults.say(message)
    if options.ENVIRONMENT_VARIABLE in os.environ:
        system.fail_at_exit()
    return NotAHit(message)


def _follow_early_imports(patches: Patches, original: Function, ours: Function) -> None:
    """Replaces the name that a script's earlier `from paddle.inference import ...` has taken."""
    # Until Paddle's import ends, only its own modules have the function, and under its own name.
    may_be_renamed = not getattr(sys.modules["paddle"].__spec__, "_initializing", False)
    for module in list(sys.modules.values()):
        names = vars(module) if type(module) is ModuleType else {}
        for name in list(names) if may_be_renamed else [original.__name__]:
            if names.get(name) is original:
                patches.set(module, name, ours)
