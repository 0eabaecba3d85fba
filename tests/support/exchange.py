"""The steps of `truerate.spark`, in one process. Each message goes through `send(name, bytes)`."""

import numpy as np

import truerate as tr
from truerate import _native
from truerate._names import Names

from .saved import FORGETTING, SCORES, TWO, batch

PARTS = [batch(0, 24), batch(1, 24)]
CUTS = [0.4]
ROWS = Names("click", "score", "weight")


def by_range(name, packed, send):
    """Of the blocks from each part, the first part's are sent."""
    return [
        [send(f"{name}-{i}", own), other]
        for i, (own, other) in enumerate(zip(*packed, strict=True))
    ]


def evaluate(send):
    names = ROWS._replace(segments=TWO, base_score="base")
    evaluator = _native.Evaluator(False)
    for part in PARTS:
        evaluator.update(names.pick(part))
    draft = _native.Draft(send("tally", evaluator.to_bytes()))
    guide = _native.Guide(send("guide", draft.guide()))
    for of_base, change in ((False, {"base_score": None}), (True, {"segments": ()})):
        name = "base" if of_base else "score"
        packed = [guide.pack(names._replace(**change).pick(part), CUTS) for part in PARTS]
        low, high = (guide.sum_range(own, of_base) for own in by_range(name, packed, send))
        sums = _native.merge_range_sums([send(f"{name}-sums", low), high])
        draft.add_ranges(send(f"{name}-total", sums), of_base)
    guide = _native.Guide(send("group-guide", draft.guide()))
    grouped = names._replace(group=("user",))
    (own, groups), (other, _) = (guide.sum_groups(grouped.pick(part)) for part in PARTS)
    sums = _native.merge_group_sums([send("group-sums", own), other])
    centre = draft.add_groups(send("group-total", sums))
    draft.add_gauc_spreads([send("spread", _native.gauc_spread(send("groups", groups), centre))])
    return str(tr.Report._of(draft.report()))


def merged(method, shares, send):
    total = _native.Share(method)
    total.append(send("share", shares[0].to_bytes()))
    total.append(shares[1].to_bytes())
    return _native.Share.from_bytes(send("total", total.to_bytes()))


def fit_isotonic(send):
    packed = [_native.pack_targets(ROWS.pick(part), CUTS) for part in PARTS]
    shares = [_native.Share.of_range(own, True) for own in by_range("targets", packed, send)]
    total, calibrator = merged("presorted", shares, send), tr.Isotonic()
    total.fit_isotonic(calibrator._fit, calibrator.get_params())
    total.fit(_native.Fit())
    return calibrator.predict(SCORES)


def fit_tallies(send):
    calibrator = tr.BayesSIR(**FORGETTING)
    shares = [_native.Share(calibrator._method()) for _ in PARTS]
    for share, part in zip(shares, PARTS, strict=True):
        share.add(ROWS._replace(segments=("media",)).pick(part), part["time"], None)
    merged(calibrator._method(), shares, send).fit(calibrator._fit)
    return calibrator.predict(SCORES, {"media": np.full(len(SCORES), "news")})


JOBS = {"evaluate": evaluate, "isotonic": fit_isotonic, "tallies": fit_tallies}


def messages(job):
    sent = {}
    job(sent.setdefault)
    return sent


def run_with(job, name, content):
    """Run `job` with `content` in place of the message of that name."""
    return job(lambda own, original: content if own == name else original)
