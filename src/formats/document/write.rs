//! Writes YAML or JSON in one layout: the outer levels spread over lines, and each item below them on one line.

use serde_json::Value;

use super::Syntax;

pub struct Writer {
    syntax: Syntax,
    text: String,
    /// The lists and mappings that are open, from the outermost in.
    open: Vec<Level>,
}

#[derive(Clone, Copy)]
struct Level {
    closer: char,
    is_empty: bool,
}

impl Writer {
    /// Starts the outermost mapping. JSON has no place for the comment.
    pub fn new(syntax: Syntax, comment: &str) -> Self {
        let text = if syntax == Syntax::Json {
            "{".into()
        } else {
            format!("# {}", opplace_graph::source::printable(comment))
        };
        Self { syntax, text, open: vec![Level { closer: '}', is_empty: true }] }
    }

    fn start_line(&mut self) {
        // YAML's outermost mapping has no brackets, and so is not indented.
        let depth = if self.syntax == Syntax::Yaml { self.open.len() - 1 } else { self.open.len() };
        let level = self.open.last_mut().expect("the outermost mapping is open");
        let is_first = level.is_empty;
        level.is_empty = false;
        self.text += if self.syntax == Syntax::Json && !is_first { ",\n" } else { "\n" };
        self.text.extend(std::iter::repeat_n("  ", depth));
    }

    fn key(&mut self, key: &str) {
        self.start_line();
        self.string(key);
        self.text.push(':');
    }

    pub fn field(&mut self, key: &str, value: &Value) {
        self.key(key);
        self.text.push(' ');
        self.inline(value);
    }

    pub fn mapping(&mut self, key: &str, fill: impl FnOnce(&mut Self)) {
        self.nested(key, '{', '}', fill);
    }

    pub fn list(&mut self, key: &str, items: impl IntoIterator<Item = Value>) {
        self.nested(key, '[', ']', |writer| {
            for item in items {
                writer.start_line();
                if writer.syntax == Syntax::Yaml {
                    writer.text += "- ";
                }
                writer.inline(&item);
            }
        });
    }

    fn nested(&mut self, key: &str, opener: char, closer: char, fill: impl FnOnce(&mut Self)) {
        self.key(key);
        if self.syntax == Syntax::Json {
            self.text.extend([' ', opener]);
        }
        self.open.push(Level { closer, is_empty: true });
        fill(self);
        match (self.syntax, self.open.last()) {
            (Syntax::Yaml, Some(Level { is_empty: true, .. })) => self.text.extend([' ', opener, closer]),
            (Syntax::Yaml, _) => {}
            (Syntax::Json, _) => self.close_json(),
        }
        self.open.pop();
    }

    fn close_json(&mut self) {
        let Some(&Level { closer, is_empty }) = self.open.last() else { return };
        if !is_empty {
            self.text += &format!("\n{}", "  ".repeat(self.open.len() - 1));
        }
        self.text.push(closer);
    }

    pub fn finish(mut self) -> String {
        if self.syntax == Syntax::Json {
            self.close_json();
        }
        self.text + "\n"
    }

    fn inline(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.string(text),
            Value::Array(items) => self.bracketed('[', ']', items, Self::inline),
            Value::Object(entries) => self.bracketed('{', '}', entries, |writer, (key, value)| {
                writer.string(key);
                writer.text += ": ";
                writer.inline(value);
            }),
            _ => self.text += value.to_string().trim_end_matches(".0"),
        }
    }

    fn bracketed<T>(
        &mut self,
        opener: char,
        closer: char,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T),
    ) {
        self.text.push(opener);
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.text += ", ";
            }
            write(self, item);
        }
        self.text.push(closer);
    }

    fn string(&mut self, text: &str) {
        // Without quotes, some YAML reader would take each of these for something other than a string.
        const SPECIAL: [&str; 11] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf"];
        let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_./<>-".contains(&byte))
            && !SPECIAL.iter().any(|special| special.eq_ignore_ascii_case(text));
        if is_plain && self.syntax == Syntax::Yaml {
            self.text += text;
            return;
        }
        // Both syntaxes take these escapes, and YAML needs more of them than JSON does.
        self.text.push('"');
        for character in text.chars() {
            match character {
                '"' | '\\' => self.text.extend(['\\', character]),
                '\0'..' ' | '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                    self.text += &format!("\\u{:04x}", u32::from(character));
                }
                _ => self.text.push(character),
            }
        }
        self.text.push('"');
    }
}
