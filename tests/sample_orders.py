"""A made-up grocer's export of order lines, with habits, seasons, discounts, returns and totals."""

import numpy as np
import pyarrow as pa

CITIES = ["Leeds", "York", "Hull", "Bath"]
CATEGORIES = ["dairy", "bakery", "fruit", "drinks", "frozen"]
ICE_CREAM = 1003
"""It sells in summer."""


def grocer(people: int = 300, items: int = 120, seed: int = 0) -> pa.Table:
    rng = np.random.default_rng(seed)
    popularity, prices = 1 / np.arange(3, items + 3), np.round(rng.lognormal(0.8, 0.6, items), 1) + 0.09
    orders = []
    for person in range(people):
        liking = popularity * np.where(rng.random(items) < 0.1, 12, 1)
        is_guest, size, online = person % 6 == 0, rng.gamma(3, 1.6), rng.beta(1, 2)
        day = rng.integers(200)
        for _ in range(1 if is_guest else 1 + rng.geometric(0.15)):
            day += rng.choice([3, 7, 7, 7, 14, 14, 28])
            # 2 January 2023 is a Monday, and the shop is closed on Sundays.
            day += day % 7 == 6
            if day > 362:
                break
            weights = liking.copy()
            weights[ICE_CREAM - 1000] *= 4 if 150 < day < 240 else 0.1
            basket = rng.choice(items, min(1 + rng.poisson(size), items), replace=False, p=weights / weights.sum())
            second = day * 86_400 + int(rng.triangular(8, 17, 21) * 3600)
            orders.append((second, None if is_guest else person, basket, rng.random() < online, rng.random() < 0.04))
    lines = []
    for number, (second, person, basket, is_online, is_return) in enumerate(sorted(orders, key=lambda one: one[0])):
        own = []
        for place, item in enumerate(sorted(basket[:1] if is_return else basket, key=lambda item: item % 5), 1):
            quantity = int(rng.geometric(0.4 if item % 3 else 0.9)) * (-1 if is_return else 1)
            price = round(prices[item] + 0.2 * (second > 180 * 86_400 and item % 2), 2)
            discount = float(rng.choice([0, 0.1, 0.25], p=[0.6, 0.3, 0.1] if is_online else [0.95, 0.03, 0.02]))
            own.append(
                {
                    "order_id": f"{'RT' if is_return else 'SO'}-{number + 1:06}",
                    "line_no": place,
                    "ordered_at": (np.datetime64("2023-01-02T00:00:00") + second).item(),
                    "customer_id": None if person is None else f"C{person + 1000}",
                    "email": None if person is None else f"shopper{person}@mail.test",
                    "city": None if person is None else CITIES[person % 4],
                    "channel": "web" if is_online else "store",
                    "sku": 1000 + int(item),
                    "product": f"{CATEGORIES[item % 5]} no. {item}",
                    "category": CATEGORIES[item % 5],
                    "qty": quantity,
                    "unit_price": price,
                    "discount": discount,
                    "line_total": round(quantity * price * (1 - discount), 2),
                    "shipping": 3.5 * is_online,
                }
            )
        total = round(sum(line["line_total"] for line in own) + 3.5 * is_online, 2)
        lines += [line | {"order_total": total} for line in own]
    return pa.Table.from_pylist(lines)
