//! How a message names one of the caller's settings.
//!
//! The library does not know whether its user typed a flag, passed a keyword or filled in a field. So a message asks for
//! a setting by name, and the front end says once how such names are to be worded.

use std::fmt::Display;
use std::sync::OnceLock;

/// A setting that a message mentions.
#[derive(Clone, Copy, Debug)]
pub struct Setting<'a> {
    /// What the library calls it: a field such as `time_limit`, a method such as `to_json`, or a kind of assumption such
    /// as `dim`.
    pub name: &'a str,
    /// What the message says that it is, or should be, set to.
    pub value: Option<&'a str>,
}

static WORDING: OnceLock<fn(Setting) -> String> = OnceLock::new();

/// Says how messages and notes are to word the settings that they mention, for the rest of the process.
///
/// Without it they read `time_limit` and `objective: energy`. Only the first call counts.
pub fn word_settings(wording: fn(Setting) -> String) {
    WORDING.get_or_init(|| wording);
}

/// A setting in the front end's words.
pub fn setting(name: &str) -> String {
    worded(Setting { name, value: None })
}

/// A setting with a value, in the front end's words.
pub fn setting_to(name: &str, value: impl Display) -> String {
    worded(Setting { name, value: Some(&value.to_string()) })
}

fn worded(setting: Setting) -> String {
    match (WORDING.get(), setting.value) {
        (Some(wording), _) => wording(setting),
        (None, Some(value)) => format!("{}: {value}", setting.name),
        (None, None) => setting.name.to_owned(),
    }
}
