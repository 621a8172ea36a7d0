"""Plays the shop's senders: delivers every file that is due by now, and sends again any that is not as it should be.

A day's figures depend only on its date, so running this again changes nothing.
"""

import argparse
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from random import Random
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("America/Chicago")
DAY, HOUR, WEEK = timedelta(days=1), timedelta(hours=1), timedelta(weeks=1)
HISTORY, REFUND_DAYS = 56, 3
LINES = {  # From Monday to Sunday.
    "web": (130, 120, 118, 116, 108, 90, 124),
    "store": (50, 52, 56, 60, 84, 130, 96),
    "marketplace": (58, 56, 54, 54, 50, 44, 60),
}
PRODUCTS = {
    "KIT-01": ("Camp kettle", "kitchen", 32),
    "KIT-02": ("Enamel mug", "kitchen", 18),
    "LGT-01": ("Head torch", "lighting", 36),
    "LGT-02": ("Lantern", "lighting", 44),
    "PCK-01": ("Dry bag", "packs", 24),
    "PCK-02": ("Hip pack", "packs", 39),
}


@dataclass(frozen=True)
class Line:
    id: str
    ordered_at: datetime
    channel: str
    sku: str
    units: int
    gross: Decimal
    discount: Decimal
    refunded_on: date

    def refund(self, as_of: date) -> Decimal:
        return self.gross - self.discount if self.refunded_on <= as_of else Decimal(0)


@cache
def lines(day: date) -> list[Line]:
    random, found = Random(f"orders {day}"), list[Line]()
    for channel, usual in LINES.items():
        for _ in range(round(usual[day.weekday()] * random.uniform(0.96, 1.04))):
            at = datetime.combine(day, time(8)) + timedelta(seconds=random.randrange(14 * 3600))
            sku, units = random.choice(list(PRODUCTS)), random.choice((1, 1, 1, 2))
            gross = Decimal(PRODUCTS[sku][2] * units)
            discount = gross * random.choice((0, 0, 0, 10)) / 100
            refunded = day + DAY * random.randint(1, REFUND_DAYS) if random.random() < 0.03 else date.max
            found.append(Line(f"{day:%y%m%d}-{len(found):03}", at, channel, sku, units, gross, discount, refunded))
    return found


def orders(first: date, last: date, bad: bool = False) -> Iterator[str]:
    """The lines sold on these days, and the earlier ones that were refunded on them."""
    yield "line_id,ordered_at,channel,sku,units,gross,discount,refund,updated_at"
    sold = [line for day in days(first, last) for line in lines(day)]
    earlier = [line for day in days(first - DAY * REFUND_DAYS, first - DAY) for line in lines(day)]
    for line in sold + [line for line in earlier if first == last == line.refunded_on]:
        updated = datetime.combine(line.refunded_on, time(12)) if line.refund(last) else line.ordered_at
        if not (bad and line.channel == "web" and line.ordered_at.hour >= 14):
            amounts = f"{line.units},{line.gross},{line.discount},{line.refund(last)}"
            yield f"{line.id},{line.ordered_at},{line.channel},{line.sku},{amounts},{updated}"


def ledger(first: date, last: date) -> Iterator[str]:
    yield "order_date,channel,net"
    for day in days(first, last):
        net = defaultdict[str, Decimal](Decimal)
        for line in lines(day):
            net[line.channel] += line.gross - line.discount - line.refund(last)
        yield from (f"{day},{channel},{total}" for channel, total in net.items())


def products(bad: bool) -> Iterator[str]:
    yield "sku,name,category"
    yield from (f"{sku},{name},{category}" for sku, (name, category, _) in PRODUCTS.items())
    if bad:
        yield "LGT-02,Lantern,kitchen"


def ad_spend(first: date, last: date) -> Iterator[str]:
    yield "spent_on,channel,spend"
    for day in days(first, last):
        yield from (f"{day},{channel},{Random(f'{channel} {day}').randint(150, 260)}" for channel in LINES)


def visits(first: datetime, last: datetime, bad: bool = False) -> Iterator[str]:
    """For the hours that end from `first` to `last`."""
    for at in (first + HOUR * n - timedelta(minutes=1) for n in range((last - first) // HOUR + 1)):
        for device, usual in {"phone": 90, "desktop": 50, "tablet": 10}.items():
            count = round(usual * Random(f"{device} {at}").uniform(0.5, 1.5))
            count = -count if bad and device == "tablet" else count
            yield json.dumps({"counted_at": at.isoformat(), "device": device, "visits": count})


def days(first: date, last: date) -> list[date]:
    return [first + DAY * n for n in range((last - first).days + 1)]


def due(opening: date, now: datetime, bad: bool) -> Iterator[tuple[str, datetime, Callable[[], Iterable[str]]]]:
    """Each file, with when it usually lands and its lines. A feed's first file holds its history, up to `opening`."""
    start, yesterday = opening - DAY * HISTORY, now.astimezone(ZONE).date() - DAY

    def after(day: date, hour: int, minute: int = 0) -> datetime:
        return datetime.combine(day + DAY, time(hour, minute), ZONE).astimezone(UTC)

    for day in days(opening, yesterday):
        first, broken = (start if day == opening else day), bad and day == yesterday
        yield f"orders/{day}.csv", after(day, 1, 40), partial(orders, first, day, broken)
        yield f"ledger/{day}.csv", after(day, 0, 50), partial(ledger, max(first - DAY * REFUND_DAYS, start), day)
        yield f"products/{day}.csv", after(day, 0, 20), partial(products, broken)
    sundays = [day for day in days(opening - WEEK + DAY, yesterday) if day.weekday() == 6]
    for day in sundays:
        first = start if day == sundays[0] else day - WEEK + DAY
        yield f"ad_spend/{day}.csv", after(day, 1, 10), partial(ad_spend, first, day)
    midnight = after(opening, 0)
    for end in (midnight + HOUR * n for n in range((now - midnight) // HOUR + 1)):
        since, broken = (after(start - DAY, 1) if end == midnight else end), bad and now - end < HOUR
        yield f"visits/{end:%Y-%m-%dT%H}Z.jsonl", end, partial(visits, since, end, broken)


def deliver(project: Path, now: datetime, bad: bool = False, resend: bool = False) -> list[str]:
    """Returns the files that it wrote. With `resend`, also those that are there but differ from what is due."""
    now, landing, written = now.astimezone(UTC), project / "landing", []
    dated = [file.stem for file in landing.glob("orders/*.csv") if re.fullmatch(r"\d{4}-\d\d-\d\d", file.stem)]
    opening = date.fromisoformat(min(dated)) if dated else now.astimezone(ZONE).date() - DAY
    for name, usually, content in due(opening, now, bad):
        there = (file := landing / name).exists()
        if there and not resend:
            continue
        text = "".join(f"{line}\n" for line in content()).encode()
        if not there or file.read_bytes() != text:
            file.parent.mkdir(parents=True, exist_ok=True)
            (part := file.with_suffix(".part")).write_bytes(text)
            landed = (now if there else min(usually, now)).timestamp()
            os.utime(part, (landed, landed))
            part.replace(file)
            written.append(f"landing/{name}")
    return written


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bad", action="store_true", help="send the newest files with faults in them")
    parser.add_argument("--now", type=datetime.fromisoformat, default=os.environ.get("DQ_NOW") or datetime.now(UTC))
    asked = parser.parse_args()
    moment = asked.now if asked.now.tzinfo else asked.now.replace(tzinfo=ZONE)
    print("\n".join(deliver(Path(__file__).parent, moment, asked.bad, resend=True)) or "Nothing is due.")
