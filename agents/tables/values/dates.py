"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24 2:30 PM, 31 jan. 2024, 2024年1月31日."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

MONTH_NAMES = (  # English, Portuguese, Spanish, French and German
    "january janeiro enero janvier januar",
    "february fevereiro febrero février februar",
    "march março marzo mars märz mrz",
    "april abril avril",
    "may maio mayo mai",
    "june junho junio juin juni",
    "july julho julio juillet juli",
    "august agosto août",
    "september setembro septiembre septembre",
    "october outubro octubre octobre oktober",
    "november novembro noviembre novembre",
    "december dezembro diciembre décembre dezember",
)
MONTHS = {
    name[:length]: number
    for number, names in enumerate(MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?P<seconds>:\d\d(?:\.\d{1,9})?)?"
    r"(?:\s?(?P<half>[AP])\.?M\.?)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
YEAR = r"(?P<year>\d{4}|\d\d)"
FORMS = [
    re.compile(form + CLOCK, re.I)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4})",
        r"(?P<first>\d\d?)(?P<mark>/)(?P<second>\d\d?)/(?P<year>\d\d)",
        r"(?P<first>\d\d)(?P<mark>\.)(?P<second>\d\d)\.(?P<year>\d\d)",  # 1.2.10 is a version
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ](?:de )?(?P<name>[^\W\d]+)\.?,?[-/ ](?:de )?{YEAR}",
        r"(?P<name>[^\W\d]+)\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
        r"(?P<year>\d{4}) ?年 ?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?日",
    )
]
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)?)?", re.A)
SERIAL_ZERO, SERIAL_DAYS = date(1899, 12, 30), (20_000, 60_000)  # 1954 to 2064
LAST_SHORT_YEAR = 68  # 68 is 2068 and 69 is 1969, as in POSIX


class Date(NamedTuple):
    """Its ISO form if the day comes before the month, and if it comes after. None where it cannot be read so."""

    day_first: str | None
    month_first: str | None
    has_short_year: bool = False


def parse(text: str) -> Date | None:
    if ISO.fullmatch(text):
        return Date(text, text)
    found = next(filter(None, (form.fullmatch(text) for form in FORMS)), None) if len(text) < 50 else None
    if not found or (clock := clock_of(parts := found.groupdict())) is None:
        return None
    year, is_short = int(parts["year"]), len(parts["year"]) == 2
    if is_short:
        year += 2000 if year <= LAST_SHORT_YEAR else 1900
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        day_first, month_first = iso(year, second, first, clock), iso(year, first, second, clock)
        if parts["mark"] == "." and day_first:  # no country writes the month first with points
            month_first = day_first
    else:
        month = MONTHS.get(parts["name"].lower(), 0) if "name" in parts else int(parts["month"])
        day_first = month_first = iso(year, month, int(parts["day"]), clock)
    return Date(day_first, month_first, is_short) if day_first or month_first else None


def from_serial(days: float) -> str | None:
    if not SERIAL_DAYS[0] < days < SERIAL_DAYS[1]:
        return None
    moment = datetime.combine(SERIAL_ZERO, time()) + timedelta(seconds=round(days * 86_400))
    return moment.isoformat().removesuffix("T00:00:00")


def iso(year: int, month: int, day: int, clock: str) -> str | None:
    try:
        return date(year, month, day).isoformat() + clock
    except ValueError:
        return None


def clock_of(parts: dict[str, str]) -> str | None:
    """The ISO form's part from the T on, or None if there is no such time."""
    if not parts["hour"]:
        return ""
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "P")
    zone = parts["zone"] or ""
    if zone:
        zone = "Z" if zone.isalpha() else f"{zone[:3]}:{zone[3:].lstrip(':') or '00'}"
    clock = f"{hour:02}:{parts['minute']}{parts['seconds'] or ':00'}{zone}"
    try:
        time.fromisoformat(clock)
    except ValueError:
        return None
    return "T" + clock
