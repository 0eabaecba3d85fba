"""Auctions, by counting who beats whom."""


def run_auction(ecpm, requests, bids, floors, slots):
    rows = range(len(ecpm))
    entered = [i for i in rows if ecpm[i] >= floors[i]]
    result = {"won": [], "position": [], "price": [], "charge": []}
    for i in rows:
        rivals = [j for j in entered if requests[j] == requests[i] and j != i]
        above = [j for j in rivals if (ecpm[j], -j) > (ecpm[i], -i)]
        won = i in entered and len(above) < slots
        price = max([floors[i], *(ecpm[j] for j in rivals if j not in above)]) if won else 0
        charge = bids[i] * price / ecpm[i] if price else 0
        for name, value in zip(result, (won, won * (len(above) + 1), price, charge), strict=True):
            result[name].append(value)
    return result


def replay(labels, prices, scores, bids, budget):
    won, left = [], 1000 * budget
    for row in zip(labels, prices, scores, bids, strict=True):
        _, price, score, bid = row
        if price <= min(1000 * score * bid, left):
            won.append(row)
            left -= price
    clicks, total_price, expected, _ = (sum(row[i] for row in won) for i in range(4))
    return {
        "impressions": len(won),
        "clicks": clicks,
        "expected_clicks": expected,
        "total_price": total_price,
        "spend": total_price / 1000,
        "cost_per_click": total_price / 1000 / clicks if clicks else float("nan"),
        "profit": sum(label * bid - price / 1000 for label, price, _, bid in won),
    }
