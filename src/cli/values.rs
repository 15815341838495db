//! Reads the values of flags.

use std::time::Duration;

use opplace_graph::source::Fallible;
use opplace_solver::problem::generate::Family;
use opplace_solver::solve::Solver;

use crate::cost::{Dimension, parse_number, parse_quantity};
use crate::goal::Objective;
use crate::keyword::Keyword;

/// clap adds its own `error:`.
pub fn plain<T>(result: Fallible<T>) -> Result<T, String> {
    result.map_err(|error| error.to_string().replacen("error: ", "", 1))
}

pub fn objective(text: &str) -> Result<Objective, String> {
    plain(Objective::parse(text))
}

pub fn latency(text: &str) -> Result<f64, String> {
    plain(parse_quantity(text, Dimension::TIME))
}

pub fn solver(text: &str) -> Result<Solver, String> {
    plain(Solver::parse(text))
}

pub fn family(text: &str) -> Result<Family, String> {
    plain(Family::parse(text))
}

fn pair(parts: Option<(&str, &str)>) -> Result<[String; 2], String> {
    parts
        .map(|(name, value)| [name.trim().to_owned(), value.trim().to_owned()])
        .ok_or_else(|| "expected a name, `=` and a value".into())
}

/// A formula may hold `=`.
pub fn first_pair(text: &str) -> Result<[String; 2], String> {
    pair(text.split_once('='))
}

/// A tensor's name may hold `=`.
pub fn last_pair(text: &str) -> Result<[String; 2], String> {
    pair(text.rsplit_once('='))
}

pub fn share(text: &str) -> Result<f64, String> {
    let share = text
        .strip_suffix('%')
        .map_or_else(|| parse_number(text), |percent| Some(parse_number(percent.trim())? / 100.0));
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "expected a share from 0 to 1, such as 0.001 or 0.1%".into())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let minutes = text.strip_suffix("min").or(text.strip_suffix('m')).and_then(|minutes| parse_number(minutes.trim()));
    let seconds = match parse_number(text).or(minutes.map(|minutes| 60.0 * minutes)) {
        Some(seconds) => seconds,
        None => plain(parse_quantity(text, Dimension::TIME))? / 1e6,
    };
    /// Some thirty years, which a clock can still add.
    const LONGEST: f64 = 1e9;
    Duration::try_from_secs_f64(seconds.min(LONGEST)).map_err(|_| "a time limit cannot be negative".into())
}

pub fn count(text: &str) -> Result<u64, String> {
    let count = parse_number(text).filter(|count| *count >= 0.0 && count.fract() == 0.0);
    count.map(|count| count as u64).ok_or_else(|| "expected a whole number, such as 5000 or 1e6".into())
}

pub fn op_count(text: &str) -> Result<usize, String> {
    const MOST: u64 = 4_000_000;
    let count = count(text).ok().filter(|count| (1..=MOST).contains(count));
    count.map(|count| count as usize).ok_or_else(|| format!("expected a whole number from 1 to {MOST}"))
}
