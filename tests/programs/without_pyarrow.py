"""Use pandas where pyarrow cannot be imported. Print the callables that read it correctly."""

import sys

import numpy as np

if __name__ == "__main__":
    sys.modules["pyarrow"] = None

    import pandas as pd
    import pytest

    import truerate as tr
    from support.logs import small_log
    from support.subjects import EVERYTHING, GAUC, SEGMENT

    log = small_log()
    names = np.array(["news", "games", None, "video"])[log.key]
    present = log[log.key != 2]
    for dtype in (None, object, "string", "category"):
        keyed = log.replace(key=pd.Series(names, dtype=dtype))
        with pytest.warns(tr.MissingGroupWarning):
            GAUC.assert_agree(GAUC(keyed), GAUC(present))
        framed = keyed.replace(key=keyed.key.to_frame("media"))
        SEGMENT.assert_agree(
            SEGMENT.predict(SEGMENT.fit(framed), framed), SEGMENT.predict(SEGMENT.fit(log), log)
        )

    frame = pd.DataFrame(log.columns())
    report = tr.evaluate(frame, label="label", score="score", segments=["key"])
    assert report.segments.to_pandas()["rows"].sum() == len(log)

    with pytest.raises(ValueError, match="y_score: row 1 is missing"):
        tr.auc([0, 1], pd.Series([0.5, None], dtype="Float64"))

    for subject in EVERYTHING:
        for convert in (pd.Series, lambda column: pd.Series(pd.array(column))):
            subject.assert_agree(subject(log.map(convert)), subject(log))
        print(subject.name)
