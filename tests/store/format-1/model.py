def loss(vanes, bend, liner):
    assert bend < 0.9, "stalled"
    return 1 / vanes + (bend - vanes / 10) ** 2 + 0.1 * (liner == "ribbed")
