//! Reads the values of flags.

use std::time::Duration;

use opplace::{Error, Generated, Keyword, Override, parse_number, parse_size, parse_time};

/// The two sides of `NAME=VALUE`.
#[derive(Clone)]
pub struct Pair {
    pub name: String,
    pub value: String,
}

/// clap adds its own `error:`.
pub fn plain<T>(result: Result<T, Error>) -> Result<T, String> {
    result.map_err(|error| error.to_string().replacen("error: ", "", 1))
}

pub fn keyword<K: Keyword>(text: &str) -> Result<K, String> {
    plain(K::parse(text))
}

pub fn latency(text: &str) -> Result<f64, String> {
    plain(parse_time(text))
}

pub fn size(text: &str) -> Result<usize, String> {
    plain(parse_size(text)).map(|bytes| bytes as usize)
}

fn pair(parts: Option<(&str, &str)>) -> Result<Pair, String> {
    let (name, value) = parts.ok_or("expected a name, `=` and a value")?;
    Ok(Pair { name: name.trim().to_owned(), value: value.trim().to_owned() })
}

/// Splits at the first `=`, since a formula may hold one.
pub fn first_pair(text: &str) -> Result<Pair, String> {
    pair(text.split_once('='))
}

/// Splits at the last `=`, since a tensor's name may hold one.
pub fn last_pair(text: &str) -> Result<Pair, String> {
    pair(text.rsplit_once('='))
}

pub fn change(text: &str) -> Result<Override, String> {
    first_pair(text).map(|pair| Override::new(pair.name, pair.value))
}

pub fn share(text: &str) -> Result<f64, String> {
    let share = text
        .strip_suffix('%')
        .map_or_else(|| parse_number(text), |percent| Some(parse_number(percent.trim())? / 100.0));
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "expected a share from 0 to 1, such as 0.001 or 0.1%".into())
}

/// The units that a time limit may have besides those of any time, each with its seconds.
const CLOCK_UNITS: [(&[&str], f64); 4] = [
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["m", "min", "mins", "minute", "minutes"], 60.0),
    (&["h", "hr", "hrs", "hour", "hours"], 3600.0),
    (&["d", "day", "days"], 86400.0),
];

/// The seconds in a sum such as `90m` or `1h 30min`.
fn clock_time(text: &str) -> Option<f64> {
    let mut seconds = 0.0;
    let mut rest = text.trim();
    loop {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (unit, after) = after.split_at(after.find(|next: char| !next.is_alphabetic()).unwrap_or(after.len()));
        let (_, scale) = CLOCK_UNITS.iter().find(|(names, _)| names.contains(&unit))?;
        seconds += scale * parse_number(number.trim()).filter(|number| number.is_sign_positive())?;
        if after.is_empty() {
            return Some(seconds);
        }
        rest = after;
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    if text.trim_start().starts_with('-') {
        return Err("a time limit cannot be negative".into());
    }
    let seconds = match parse_number(text).or_else(|| clock_time(text)) {
        Some(seconds) => seconds,
        None => latency(text)? / 1e6,
    };
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

pub fn count(text: &str) -> Result<u64, String> {
    let count = parse_number(text).filter(|count| *count >= 0.0 && count.fract() == 0.0);
    count.map(|count| count as u64).ok_or_else(|| "expected a whole number, such as 5000 or 1e6".into())
}

/// People say `32k` for a context of 32,768 tokens.
pub fn tokens(text: &str) -> Result<u64, String> {
    match text.trim().strip_suffix(['k', 'K']) {
        Some(thousands) => count(thousands).map(|count| count.saturating_mul(1024)),
        None => count(text),
    }
}

pub fn op_count(text: &str) -> Result<usize, String> {
    const MOST: u64 = Generated::MAX_OPS as u64;
    let count = count(text).ok().filter(|count| (1..=MOST).contains(count));
    count.map(|count| count as usize).ok_or_else(|| format!("expected a whole number from 1 to {MOST}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_limit_is_read_as_people_write_it() {
        let cases = [
            ("10", 10.0),
            ("250ms", 0.25),
            ("1e3 s", 1000.0),
            ("2min", 120.0),
            ("90m", 5400.0),
            ("1h", 3600.0),
            ("1.5 h", 5400.0),
            ("1h30m", 5400.0),
            ("2 hours 5 sec", 7205.0),
        ];
        for (text, seconds) in cases {
            assert_eq!(duration(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "h", "-1h", "1h30", "1h-30m", "1 MB"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
