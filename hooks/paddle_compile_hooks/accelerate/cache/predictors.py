"""Takes the place of `create_predictor`: serves a hit, or else has Paddle optimise, and stores."""

from __future__ import annotations

import contextlib
import os
import sys
from types import ModuleType
from typing import Any, NamedTuple

from paddle_compile_hooks.accelerate import comparisons, wiring
from paddle_compile_hooks.accelerate.cache import Declined, key, last, legacy, model_of, native, pir
from paddle_compile_hooks.accelerate.cache.admission import Admission
from paddle_compile_hooks.accelerate.cache.entries import Maker, Optimised
from paddle_compile_hooks.accelerate.cache.shadows import Shadows
from paddle_compile_hooks.accelerate.cache.store import Store
from paddle_compile_hooks.accelerate.replacing import replace, watch
from paddle_compile_hooks.accelerate.verification import StandDown
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.patches import Patches, locate
from paddle_compile_hooks.runtime.wrappers import Function
from paddle_compile_hooks.shared import capabilities, records

NAME = "cache"  # among the comparisons of `--verify`

_CREATE = "paddle.inference:create_predictor"

current: Cache | None = None


class _Request(NamedTuple):
    """One call of `create_predictor` that the cache can serve."""

    maker: Maker
    store: Store
    header: dict[str, Any]
    # Paddle lets a `Config` serve one predictor. The job's own is the last, and is used first.
    configs: list[Any]


class Cache:
    def __init__(self, directory: str, patches: Patches, cpp: bool) -> None:
        self.directory = directory
        self._admission = Admission(patches, cpp)
        self._shadows: Shadows | None = None
        self._said: set[str] = set()
        if self._admission.objection is None:
            self._connect(patches)
        original = getattr(*locate(_CREATE))
        replace(patches, _CREATE, self._create)
        _follow_early_imports(patches, original, getattr(*locate(_CREATE)))
        watch(patches, "paddle.inference:PredictorPool.__init__", self._decline_pool)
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
                return self._serve(request)
        except Exception as error:
            reason = _reason_of(error)
        # An error of the model's own is raised here, as Paddle words it.
        predictor = create(configs.pop())
        last.outcome = f"declined: {reason}"
        self._say(f"not caching {model}: {reason}")
        return predictor

    def _request(
        self, create: Function, configs: list[Any], name: str, stack: contextlib.ExitStack
    ) -> _Request:
        (config,) = configs
        generation, is_translated, settings = self._admission.admit(config)
        os.makedirs(self.directory, 0o700, exist_ok=True)
        store = stack.enter_context(contextlib.closing(Store(self.directory)))
        store.check_trust()
        paths = config.prog_file(), config.params_file()
        model = key.Model(*(stack.enter_context(open(path, "rb")) for path in paths))  # noqa: SIM115
        parts, version = key.parts_of(model, settings), capabilities.imported().version
        header = {"key": key.digest(parts), "parts": parts, "model": name, "paddle": version}
        # Enough for a hit that fails, Paddle's own, the check of the entry, and a last resort.
        configs[:0] = [_copy_of(config) for _ in range(3)]
        return _Request(Maker(create, generation, is_translated, model), store, header, configs)

    def _serve(self, request: _Request) -> Any:
        maker, store, header, configs = request
        try:
            with last.working(), store.open_trusted(header["key"]) as entry:
                cached = maker.load(configs.pop(), entry)
                entry.mark_as_used()
        except FileNotFoundError:
            cause = key.cause_of_miss(header["model"], header["parts"], list(store.headers()))
            return self._miss(request, cause)
        except (Declined, PermissionError):
            raise
        except Exception as error:  # whatever is wrong with the entry, a new one replaces it
            faults.raise_if_the_jobs(error)
            return self._miss(request, "the entry was damaged")
        last.outcome = records.CACHE_HIT
        if self._shadows is None:
            return cached
        return self._shadowed(maker.create(configs.pop()), cached, header)

    def _miss(self, request: _Request, cause: str) -> Any:
        live = request.maker.optimise(request.configs.pop())
        last.outcome = f"miss: {cause}"
        try:
            with last.working():
                cached = _publish(request, live, cause)
        except Exception as error:
            reason = _reason_of(error)
            last.outcome += f"; not stored: {reason}"
            self._say(f"could not store {request.header['model']}: {reason} (a miss: {cause})")
            return live.predictor
        return self._shadowed(live.predictor, cached, request.header)

    def _shadowed(self, paddles: Any, cached: Any, header: dict[str, Any]) -> Any:
        def forget() -> None:
            self._say(
                f"the cached {header['model']} differed from Paddle's own, whose answers this job "
                "has. Run without the cache, and report this."
            )
            with contextlib.closing(Store(self.directory)) as store:
                store.forget(header["key"])

        if self._shadows is not None:
            self._shadows.add(paddles, cached, forget)
        return paddles

    def _decline_pool(self, pool: Any) -> None:
        self._say("not caching a PredictorPool; make each predictor with create_predictor")

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            faults.say(message)


def install(directory: str, hooks: Hooks, cpp: bool) -> None:
    if "paddle.inference" not in sys.modules:
        faults.say(f"not caching: Paddle {capabilities.imported().version} is too old")
    elif current is None:
        with hooks.installing("starting the cache"):
            Cache(directory, hooks.patches, cpp)
    elif current.directory != directory:
        faults.say(f"not caching in {directory}: this job has the cache {current.directory}")


def _publish(request: _Request, live: Optimised, cause: str) -> Any:
    """Stores a predictor, and returns the copy that was loaded back to check the entry."""
    maker, store, header, configs = request
    weights, blobs = maker.contents(live)
    with store.draft({**header, **weights, "cause": cause}, blobs) as entry:
        maker.model.check_unchanged()
        if any(counts.differences for counts in comparisons.BY_FIX.values()):
            raise Declined("a fix has differed from Paddle in this job")
        return maker.load_back(configs.pop(), entry, live)


def _reason_of(error: Exception) -> str:
    faults.raise_if_the_jobs(error)
    if isinstance(error, OSError) and error.strerror:
        return f"the cache's folder cannot be used: {error.strerror}"
    return str(error) if isinstance(error, Declined) else faults.cause_of(error)


def _copy_of(config: Any) -> Any:
    return capabilities.core().AnalysisConfig(config)


def _follow_early_imports(patches: Patches, original: Function, ours: Function) -> None:
    """A script's `from paddle.inference import create_predictor` may have come first."""
    # Until Paddle's import ends, only its own modules have the function, and under its own name.
    may_be_renamed = not getattr(sys.modules["paddle"].__spec__, "_initializing", False)
    for module in list(sys.modules.values()):
        names = vars(module) if type(module) is ModuleType else {}
        for name in list(names) if may_be_renamed else [original.__name__]:
            if names.get(name) is original:
                patches.set(module, name, ours)
