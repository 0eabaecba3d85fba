"""Position bias. Rows are tuples of a click, a position, an item or session, and a weight."""

from collections import defaultdict


def _cells(rows):
    cells = defaultdict(lambda: [0.0, 0.0])
    for click, position, item, weight in rows:
        if weight:
            cells[item, position][0] += weight
            cells[item, position][1] += weight * click
    return dict(cells)


def _linked(cells):
    """The positions on a cycle with the top, where a click leads to its item's other positions."""
    top = min(position for _, position in cells)
    leads = {(a, b) for (i, a), (_, clicks) in cells.items() for j, b in cells if clicks and i == j}
    for middle in {position for _, position in cells}:
        leads |= {(a, d) for a, b in leads for c, d in leads if b == c == middle}
    return {top} | {b for a, b in leads if a == top and (b, top) in leads}


def _plain_em(cells, linked):
    cells = {key: counts for key, counts in cells.items() if key[1] in linked}
    exposure = dict.fromkeys(sorted(linked), 1.0)
    for _ in range(200_000 * (len(linked) > 1)):
        looks, clicks = defaultdict(float), defaultdict(float)
        for (item, position), (shown, clicked) in cells.items():
            looks[item] += shown * exposure[position]
            clicks[item] += clicked
        found, due = defaultdict(float), defaultdict(float)
        for (item, position), (shown, clicked) in cells.items():
            found[position] += clicked
            due[position] += shown * clicks[item] / looks[item]
        top = found[min(linked)] / due[min(linked)]
        before, exposure = exposure, {k: found[k] / due[k] / top for k in exposure}
        if all(abs(exposure[k] / before[k] - 1) < 1e-11 for k in exposure):
            break
    return exposure


def position_em(rows):
    """The exposure of each position that can be compared with the top, by plain EM steps."""
    cells = _cells(rows)
    return _plain_em(cells, _linked(cells))


def position_randomized(rows):
    rates = {k: clicks / shown for (_, k), (shown, clicks) in _cells(_one_item(rows)).items()}
    top = min(rates)
    return {k: rate / rates[top] for k, rate in rates.items() if rate and rates[top]} | {top: 1.0}


def _one_item(rows):
    return [(click, position, None, weight) for click, position, _, weight in rows]


def position_harvesting(rows):
    cells, pairs = _cells(rows), defaultdict(lambda: [1.0, 0.0])
    for (item, position), (shown, clicks) in cells.items():
        for other in (k for i, k in cells if i == item and k != position):
            pairs[frozenset((position, other)), position][1] += clicks / shown
    return _plain_em(dict(pairs), _linked(cells))


def examined(rows):
    return [
        not any(c and w and s == session and p < position for c, p, s, w in rows)
        for _, position, session, _ in rows
    ]


def position_cascade(rows):
    seen = [row for row, is_seen in zip(rows, examined(rows), strict=True) if is_seen]
    everything = _cells(_one_item(rows))
    return {
        key[1]: shown / everything[key][0] for key, (shown, _) in _cells(_one_item(seen)).items()
    }
