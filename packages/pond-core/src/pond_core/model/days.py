"""A day is the user's day: it begins at midnight in this machine's time zone, unless a request names another."""

import os
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from pond_core.errors import InvalidRequest

EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)

# Lance reads a time in a filter as nanoseconds, which reach only so far.
_FIRST, _LAST = date(1678, 1, 2), date(2261, 12, 30)


def time_zone(name: str | None) -> tzinfo | None:
    """The zone of that name. None stands for this machine's, as it does in `datetime`."""
    if not name:
        return None
    import zoneinfo

    with suppress(zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return zoneinfo.ZoneInfo(name)
    if known := [zone for zone in zoneinfo.available_timezones() if zone.lower() == name.strip().lower()]:
        return zoneinfo.ZoneInfo(known[0])
    raise InvalidRequest(f"{name!r} is not a time zone; name one such as Europe/Oslo")


def as_day(value: date | str | None) -> date | None:
    """A request's day, from a date, a time or `YYYY-MM-DD`."""
    if isinstance(value, str):
        try:
            return date.fromisoformat(value.strip())
        except ValueError:
            raise InvalidRequest(f"{value!r} is not a date; write it as YYYY-MM-DD") from None
    if isinstance(value, datetime):
        return (local(value) if value.tzinfo else value).date()
    return value


def local(moment: datetime, zone: tzinfo | None = None) -> datetime:
    """The moment on the user's clock, or in UTC if it is beyond the years that the system can convert."""
    try:
        return moment.astimezone(zone)
    except (OverflowError, ValueError, OSError):
        return moment


def start_of(day: date, zone: tzinfo | None = None) -> datetime:
    """The day's first moment, in UTC."""
    # The system takes a name that it does not know for UTC. A file's path, or a rule such as JST-9, is no name.
    if not zone and (named := re.fullmatch(r":?([A-Za-z][A-Za-z_/ -]*)", os.environ.get("TZ", ""))):
        try:
            if (known := str(time_zone(named[1]))) != named[1] and known != "UTC":
                raise InvalidRequest(f"write {named[1]!r} as {known}")
        except InvalidRequest as error:
            raise InvalidRequest(f"cannot tell when your day begins, as TZ is wrong: {error.message}") from None
    midnight = datetime.combine(min(max(day, _FIRST), _LAST), time.min, zone)
    try:
        return midnight.astimezone(UTC)
    except OSError:  # Windows knows no local time before 1970
        return midnight.replace(tzinfo=UTC)


def end_of(day: date, zone: tzinfo | None = None) -> datetime:
    """The first moment after the day, in UTC."""
    return start_of(min(day, _LAST) + timedelta(days=1), zone)
