//! Times as text.

use std::fmt;

/// Shows epoch milliseconds in ISO 8601, or as the number if no calendar reaches that far.
pub struct Date(pub i64);

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(date) => date.fmt(f),
            Err(_) => self.0.fmt(f),
        }
    }
}

/// Reads a length of time such as `90s`, `24h`, `7 days`, `2h ago` or `PT10M`. A day is 24 hours.
pub fn parse_span(text: &str) -> Option<std::time::Duration> {
    let span: jiff::Span = text.trim().to_ascii_lowercase().parse().ok()?;
    Some(span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.unsigned_abs())
}
