//! Keeps one copy of each text, since a program repeats a few names very often.

use foldhash::HashSet;

use super::Text;

/// The texts that a reader has met so far.
#[derive(Default)]
pub struct Interner {
    known: HashSet<Text>,
}

impl Interner {
    /// The copy of a text that all its uses share.
    pub fn intern(&mut self, text: &str) -> Text {
        if let Some(known) = self.known.get(text) {
            return known.clone();
        }
        let text = Text::from(text);
        self.known.insert(text.clone());
        text
    }
}
