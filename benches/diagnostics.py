"""The jobs for Cal-N, GC-N, the field errors, ECCE, the decomposition and the noise floor."""

import warnings
from functools import partial

import truerate as tr
from benches import ours
from benches.data import Log, Traits
from benches.job import Job
from benches.rivals import numpy_diagnostics as numpy
from benches.rivals import polars_diagnostics as polars
from benches.run import Adapter, Run

#: The media stand for campaigns, and for the values of a field.
KEYED = {"traits": Traits(media=2000), "reads": ("label", "score", "media")}


def _by_media(name: str, log: Log) -> Run:
    return Run(partial(getattr(tr, name), log.label, log.score, log.media))


def _undefined_allowed(adapter: Adapter) -> Adapter:
    """At 300 rows some bin has no positives."""

    def quietly(log: Log) -> Run:
        warnings.simplefilter("ignore", tr.UndefinedMetricWarning)
        return adapter(log)

    return quietly


def _job(name: str, adapter: Adapter, rivals: dict[str, Adapter], **traits: object) -> Job:
    targets = dict.fromkeys(rivals, 5)
    return Job(name, adapter, rivals, targets, oracle=rivals["numpy"], tolerance=1e-6, **traits)


JOBS = [
    _job("cal_n", _undefined_allowed(ours.metric("cal_n")), {"numpy": numpy.cal_n}),
    _job(
        "gc_n",
        _undefined_allowed(partial(_by_media, "gc_n")),
        {"numpy": numpy.gc_n, "polars": polars.gc_n},
        **KEYED,
    ),
    *(
        _job(
            name,
            partial(_by_media, name),
            {"numpy": getattr(numpy, name), "polars": getattr(polars, name)},
            memory_bound=True,
            **KEYED,
        )
        for name in ("field_ece", "field_rce")
    ),
    _job("ecce", ours.metric("ecce"), {"numpy": numpy.ecce}),
    *(
        _job(
            f"decompose_{loss}",
            ours.metric("decompose", loss=loss),
            {"numpy": partial(numpy.decompose, loss=loss)},
        )
        for loss in ("brier", "log_loss")
    ),
    _job("ece_noise_floor", ours.metric("ece_noise_floor"), {"numpy": numpy.ece_noise_floor}),
]
