//! Protobuf timestamps as instants.

use crate::Timestamp;

const NANOS_PER_SECOND: i32 = 1_000_000_000;

/// `None` outside the years that RFC 3339 can spell.
pub fn to_instant(time: Timestamp) -> Option<jiff::Timestamp> {
    const YEAR_ZERO: i64 = -62_167_219_200;
    let spellable = time.seconds >= YEAR_ZERO && (0..NANOS_PER_SECOND).contains(&time.nanos);
    spellable.then(|| jiff::Timestamp::new(time.seconds, time.nanos).ok())?
}

/// Since 1970. `None` for a time that is lacking or out of range.
pub fn milliseconds(at: Option<Timestamp>) -> Option<i64> {
    Some(to_instant(at?)?.as_millisecond())
}

pub fn from_milliseconds(milliseconds: i64) -> Timestamp {
    from_instant(jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

/// In UTC, to the minute. `None` for a time that is lacking or out of range.
pub fn to_minute(at: Option<Timestamp>) -> Option<String> {
    Some(to_instant(at?)?.strftime("%Y-%m-%d %H:%M UTC").to_string())
}

pub fn from_instant(instant: jiff::Timestamp) -> Timestamp {
    // Before 1970 jiff's fraction is negative, and protobuf's never is.
    let fraction = instant.subsec_nanosecond();
    Timestamp {
        seconds: instant.as_second() - i64::from(fraction < 0),
        nanos: fraction.rem_euclid(NANOS_PER_SECOND),
    }
}
