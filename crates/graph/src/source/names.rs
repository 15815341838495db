//! Users' names: matching them, telling them apart, suggesting them, and showing them safely.

mod pattern;

use foldhash::HashMap;

pub use self::pattern::Pattern;
use super::{Diagnostic, Fallible, Text};

/// The names that are taken, each with the last number that a repeat of it got.
#[derive(Clone, Default)]
pub struct UniqueNames(HashMap<Text, usize>);

impl UniqueNames {
    /// None taken, with room for `count`.
    pub fn with_capacity(count: usize) -> Self {
        Self(HashMap::with_capacity_and_hasher(count, Default::default()))
    }

    /// Gives whether the name was free.
    pub fn take(&mut self, name: Text) -> bool {
        let count = self.0.len();
        self.0.entry(name).or_insert(1);
        self.0.len() > count
    }

    /// Takes the name itself, or else the first that is free of `name#2`, `name#3` and so on.
    pub fn fresh(&mut self, wanted: Text) -> Text {
        let mut name = wanted.clone();
        while !self.take(name.clone()) {
            let number = self.0.entry(wanted.clone()).and_modify(|number| *number += 1).or_default();
            name = arcstr::format!("{wanted}#{number}");
        }
        name
    }
}

impl FromIterator<Text> for UniqueNames {
    fn from_iter<I: IntoIterator<Item = Text>>(taken: I) -> Self {
        Self(taken.into_iter().map(|name| (name, 1)).collect())
    }
}

/// Suggests the known name closest to a wrong one, if any is close.
pub fn did_you_mean<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    /// The distance is quadratic in the length, and nobody types a longer name by hand.
    const LONGEST: usize = 200;
    let wrong = wrong.to_lowercase();
    let tolerance = (wrong.chars().count() + 1).div_ceil(4).min(3);
    known
        .into_iter()
        .filter(|name| wrong.len() <= LONGEST && name.as_ref().len().abs_diff(wrong.len()) <= 4 * tolerance)
        .map(|name| (strsim::osa_distance(&wrong, &name.as_ref().to_lowercase()), name))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| format!("did you mean `{}`?", name.as_ref()))
}

/// Help for a word that must come from a short list: the closest entry, or else all of them.
pub fn one_of<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    did_you_mean(wrong, &known).unwrap_or_else(|| format!("expected one of: {}", known.join(", ")))
}

/// The one of a few options that a word names, in any case.
pub fn choose<T: Copy, S: AsRef<str>>(
    what: &str,
    word: &str,
    options: impl IntoIterator<Item = T> + Clone,
    name: impl Fn(T) -> S,
) -> Fallible<T> {
    let found = options.clone().into_iter().find(|&option| name(option).as_ref().eq_ignore_ascii_case(word));
    found.ok_or_else(|| {
        Diagnostic::new(format!("unknown {what} `{word:.60}`")).help(one_of(word, options.into_iter().map(name)))
    })
}

/// `a, b or c`.
pub fn or_list(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// `1 op`, `2 ops`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Escapes control characters, so that a name cannot steer the terminal or break a line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}
