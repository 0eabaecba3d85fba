"""Every job, its rivals and its targets. `targets.py` has the rules that hold for all of them."""

from dataclasses import replace
from functools import partial

from benches import bayes_sir_and_time, checks, curves, debiasing, diagnostics, drop_in, ours
from benches.data import Traits
from benches.job import READ, SKLEARN, Job
from benches.rivals import (
    lightgbm,
    numba,
    numpy,
    numpy_tables,
    polars,
    python,
    rapidstats,
    reports,
    scikit_learn,
    scipy,
    scors,
)

WEIGHTED = Traits(weighted=True)
BALANCED = Traits(base_rate=0.5)
SEGMENTED = Traits(media=250)  # 2,000 segments
REQUEST = Traits(media=12_500)  # 100,000 segments
CANDIDATES = 300

GROUPED = ("label", "score", "group")
FIELDS = ("media", "format")

#: Predictions for float32 scores are rounded to float32.
ROUNDED = 1e-6
#: For a rival that approximates the same curve with other knots or cells.
APPROXIMATE = 2e-2

AUC = Job(
    "auc",
    ours.metric("auc"),
    {
        "numpy": numpy.auc,
        "rapidstats": rapidstats.auc,
        "scors": scors.auc,
        SKLEARN: scikit_learn.auc,
    },
    {"numpy": 3, SKLEARN: 100},
)
GAUC = Job(
    "gauc",
    ours.gauc,
    {"polars": polars.gauc},
    {"polars": 15},
    reads=GROUPED,
    small_rivals={"numpy": numpy.gauc},
)
RANKING = [
    AUC,
    replace(AUC, name="auc_balanced", traits=BALANCED, targets={"numpy": 2}),
    replace(
        AUC,
        name="auc_weighted",
        traits=WEIGHTED,
        rivals={**AUC.rivals, "numpy": numpy.weighted_auc},
        targets={"rapidstats": 10},
    ),
    GAUC,
    replace(
        GAUC,
        name="gauc_strings",
        traits=Traits(string_keys=True),
        targets={"polars": 5},
        small_rivals={},
    ),
    Job(
        "auc_by_group",
        ours.auc_by_group,
        {"polars": polars.auc_by_group},
        reads=GROUPED,
        small_rivals={"numpy": numpy.auc_by_group},
    ),
]

UNIFORM_ECE = Job(
    "ece_uniform_weighted",
    ours.metric("ece", strategy="uniform"),
    {"numba": numba.uniform_ece, "numpy": numpy.uniform_ece},
    {"numba": 3},
    WEIGHTED,
    oracle=numpy.uniform_ece,
    memory_bound=True,
)
PCOC = Job(
    "pcoc",
    ours.metric("pcoc"),
    {"numpy": numpy.pcoc, "numba": numba.pcoc},
    oracle=numpy.pcoc,
    memory_bound=True,
)
SUMS = [
    replace(
        UNIFORM_ECE,
        name="ece_uniform",
        traits=Traits(),
        rivals={**UNIFORM_ECE.rivals, SKLEARN: partial(scikit_learn.ece, strategy="uniform")},
        targets={},
    ),
    UNIFORM_ECE,
    Job(
        "ece_quantile",
        ours.metric("ece"),
        {"numpy": numpy.quantile_ece, SKLEARN: partial(scikit_learn.ece, strategy="quantile")},
        {SKLEARN: 25},
        oracle=numpy.quantile_ece,
    ),
    Job(
        "reliability",
        ours.reliability,
        {"numpy": numpy.reliability, SKLEARN: scikit_learn.reliability},
        oracle=numpy.reliability,
    ),
    PCOC,
    replace(PCOC, name="pcoc_weighted", traits=WEIGHTED, targets={"numpy": 1, READ: 1 / 1.5}),
    Job(
        "log_loss",
        ours.metric("log_loss"),
        {"numpy": numpy.log_loss, SKLEARN: scikit_learn.log_loss},
        {"numpy": 2},
        oracle=numpy.log_loss,
        tolerance=1e-12,
        memory_bound=True,
    ),
    Job(
        "normalized_entropy",
        ours.metric("normalized_entropy"),
        {"numpy": numpy.normalized_entropy, SKLEARN: scikit_learn.normalized_entropy},
        oracle=numpy.normalized_entropy,
        memory_bound=True,
    ),
    Job(
        "brier",
        ours.metric("brier"),
        {
            "numpy": numpy.brier,
            "numba": numba.brier,
            "rapidstats": rapidstats.brier,
            SKLEARN: scikit_learn.brier,
        },
        oracle=numpy.brier,
        memory_bound=True,
    ),
]

ANY_TARGET_RIVALS = {"scipy": scipy.argsort_fit, SKLEARN: scikit_learn.isotonic_fit}
ISOTONIC_FIT = Job(
    "Isotonic.fit",
    ours.isotonic_fit,
    {"scipy_packed": scipy.packed_fit, **ANY_TARGET_RIVALS},
    {"scipy": 10, SKLEARN: 50},
    tolerance=ROUNDED,
)
HARDER_FIT = replace(
    ISOTONIC_FIT, rivals=ANY_TARGET_RIVALS, targets={"scipy": 3}, oracle=scikit_learn.isotonic_fit
)
CURVES = [
    ISOTONIC_FIT,
    replace(ISOTONIC_FIT, name="Isotonic.fit_balanced", traits=BALANCED, targets={"scipy": 3}),
    replace(HARDER_FIT, name="Isotonic.fit_weighted", traits=WEIGHTED),
    replace(HARDER_FIT, name="Isotonic.fit_real", traits=Traits(label="real")),
    Job(
        "pava",
        ours.pava,
        {"scipy": scipy.pava, SKLEARN: scikit_learn.pava},
        {"scipy": 2},
        Traits(label="float", ordered=True),
        reads=("label",),
        tolerance=ROUNDED,
    ),
    Job(
        "pava_noise",
        partial(ours.pava, column="score"),
        {"scipy": partial(scipy.pava, column="score")},
        reads=("score",),
        tolerance=ROUNDED,
    ),
    Job(
        "Isotonic.predict",
        ours.isotonic_predict,
        {"numpy": numpy_tables.isotonic_predict, SKLEARN: scikit_learn.isotonic_predict},
        {"numpy": 30},
        reads=("score",),
        tolerance=ROUNDED,
    ),
    Job(
        "StreamingIsotonic.partial_fit",
        ours.streaming_fit,
        {"numpy_bincount": numpy_tables.bincount_fit, "numpy_add_at": numpy_tables.add_at_fit},
        {"numpy_bincount": 2},
        tolerance=APPROXIMATE,
    ),
    Job(
        "StreamingIsotonic.presorted",
        ours.presorted_fit,
        {"scipy": scipy.presorted_fit},
        traits=Traits(ordered=True),
        oracle=scipy.packed_fit,
        tolerance=ROUNDED,
    ),
    Job(
        "SmoothIsotonic.fit",
        ours.smooth_fit,
        {"scipy": scipy.smooth_fit},
        check=checks.as_good,
        tolerance=5e-3,
    ),
    Job(
        "SmoothIsotonic.predict",
        ours.smooth_predict,
        {"numpy": numpy_tables.smooth_predict},
        reads=("score",),
        tolerance=APPROXIMATE,
    ),
]

STORE_PREDICT = Job(
    "store.predict",
    ours.store_predict,
    {"numpy": numpy_tables.store_predict},
    {"numpy": 5},
    SEGMENTED,
    reads=("score", *FIELDS),
    tolerance=APPROXIMATE,
)
SEGMENTS = [
    Job(
        "SegmentCalibrator.fit",
        ours.segment_fit,
        {"lightgbm": lightgbm.segment_fit},
        {"lightgbm": 20},
        SEGMENTED,
        reads=("label", "score", *FIELDS),
        check=checks.as_good,
        tolerance=5e-3,
    ),
    STORE_PREDICT,
    Job(
        "evaluate",
        ours.evaluate,
        {"polars": reports.evaluate},
        {"polars": 10},
        SEGMENTED,
        reads=(*GROUPED, *FIELDS),
        tolerance=1e-6,
    ),
    Job(
        "Evaluator.update",
        ours.evaluator,
        {"numpy": reports.evaluator},
        traits=SEGMENTED,
        reads=("label", "score", *FIELDS),
    ),
    Job("compare", ours.compare, {"polars": reports.compare}, reads=GROUPED, tolerance=1e-6),
    Job(
        "ab_test",
        ours.ab_test,
        {"polars": reports.ab_test},
        traits=SEGMENTED,
        reads=("label", "group", *FIELDS),
    ),
]

ONE_REQUEST = replace(
    STORE_PREDICT, name="request_integers", traits=REQUEST, targets={"numpy": 2}, rows=CANDIDATES
)
REQUESTS = [
    ONE_REQUEST,
    replace(ONE_REQUEST, name="request_strings", traits=replace(REQUEST, string_keys=True)),
    Job(
        "request_predict_one",
        ours.predict_one,
        {"dict": python.lookup},
        {"dict": 1 / 10},
        REQUEST,
        tolerance=ROUNDED,
        rows=CANDIDATES,
    ),
]

#: The jobs that run at any size.
KERNELS = [
    *RANKING,
    *SUMS,
    *diagnostics.JOBS,
    *CURVES,
    *curves.JOBS,
    *SEGMENTS,
    *bayes_sir_and_time.JOBS,
    *debiasing.JOBS,
]
JOBS = [*KERNELS, *REQUESTS, *drop_in.JOBS]
