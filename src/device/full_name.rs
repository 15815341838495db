//! TensorFlow's device names, such as `/job:train/replica:0/task:1/device:TPU:3`. Every field is optional.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FullName<'a> {
    pub job: Option<&'a str>,
    pub replica: Option<u32>,
    pub task: Option<u32>,
    /// What TensorFlow calls the type. Its case matters.
    pub kind: Option<&'a str>,
    pub id: Option<u32>,
}

fn word(text: &str) -> Option<&str> {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word.then_some(text)
}

/// A number beyond 32 bits is refused. TensorFlow lets it wrap, which would name another device.
fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// Parses one field, which `*` leaves unset. The outer `None` is for text that is malformed.
fn field<'a, T>(text: &'a str, parse: impl Fn(&'a str) -> Option<T>) -> Option<Option<T>> {
    if text == "*" { Some(None) } else { parse(text).map(Some) }
}

/// The value that either of two fields has. The outer `None` is for two that are set and differ.
fn union<T: PartialEq>(a: Option<T>, b: Option<T>) -> Option<Option<T>> {
    (a.is_none() || b.is_none() || a == b).then(|| a.or(b))
}

impl<'a> FullName<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut name = Self::default();
        if text.is_empty() || text == "/" {
            return Some(name);
        }
        for segment in text.strip_prefix('/')?.split('/') {
            match segment.split_once(':')? {
                ("job", job) => name.job = field(job, word)?,
                ("replica", replica) => name.replica = field(replica, number)?,
                ("task", task) => name.task = field(task, number)?,
                (kind @ ("cpu" | "CPU" | "gpu" | "GPU"), id) => {
                    name.kind = Some(if kind.eq_ignore_ascii_case("cpu") { "CPU" } else { "GPU" });
                    name.id = field(id, number)?;
                }
                ("device", device) => {
                    let (kind, id) = device.split_once(':').unwrap_or((device, "*"));
                    name.kind = field(kind, word)?;
                    name.id = field(id, number)?;
                }
                _ => return None,
            }
        }
        Some(name)
    }

    /// Reads a local name such as `GPU:1`, which [`Self::parse`] refuses as TensorFlow does.
    pub fn parse_local(text: &'a str) -> Option<Self> {
        let (kind, id) = text.split_once(':')?;
        Some(Self { kind: Some(word(kind)?), id: Some(number(id)?), ..Self::default() })
    }

    /// Whether text is a full name with this type.
    pub fn has_kind(text: &str, kind: &str) -> bool {
        FullName::parse(text).is_some_and(|name| name.kind == Some(kind))
    }

    /// The job, replica and task alone.
    pub fn host(self) -> Self {
        Self { kind: None, id: None, ..self }
    }

    pub fn device(self, kind: &'a str, id: u32) -> Self {
        Self { kind: Some(kind), id: Some(id), ..self }
    }

    /// Whether every field that is set has the same value in `other`.
    pub fn covers(self, other: Self) -> bool {
        self.merge(other) == Some(other)
    }

    /// The fields of both, unless they clash. Two names are *compatible* if they can be merged.
    pub fn merge(self, other: Self) -> Option<Self> {
        Some(Self {
            job: union(self.job, other.job)?,
            replica: union(self.replica, other.replica)?,
            task: union(self.task, other.task)?,
            kind: union(self.kind, other.kind)?,
            id: union(self.id, other.id)?,
        })
    }

    /// Under soft placement, a type or an id that clashes becomes unset.
    pub fn merge_softly(self, other: Self) -> Option<Self> {
        let host = self.host().merge(other.host())?;
        let Some(kind) = union(self.kind, other.kind) else { return Some(host) };
        Some(Self { kind, id: union(self.id, other.id).flatten(), ..host })
    }
}

impl fmt::Display for FullName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(job) = self.job {
            write!(f, "/job:{job}")?;
        }
        if let Some(replica) = self.replica {
            write!(f, "/replica:{replica}")?;
        }
        if let Some(task) = self.task {
            write!(f, "/task:{task}")?;
        }
        match (self.kind, self.id) {
            (Some(kind), Some(id)) => write!(f, "/device:{kind}:{id}"),
            (Some(kind), None) => write!(f, "/device:{kind}:*"),
            (None, _) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FullName;

    #[test]
    fn names_print_in_one_spelling() {
        let cases = [
            ("/task:02/job:a/gpu:1", Some("/job:a/task:2/device:GPU:1")),
            ("/job:a/job:*/device:TPU", Some("/device:TPU:*")),
            ("/device:*:3", Some("")),
            ("/TPU:0", None),
            ("/job:a/", None),
            ("/task:+1", None),
            ("/task:4294967296", None),
            ("GPU:1", None),
        ];
        for (text, printed) in cases {
            assert_eq!(FullName::parse(text).map(|name| name.to_string()).as_deref(), printed, "{text}");
        }
    }

    #[test]
    fn only_a_soft_merge_survives_a_clash_of_devices() {
        let cases = [
            ("/job:a", "/gpu:1", Some("/job:a/device:GPU:1"), Some("/job:a/device:GPU:1")),
            ("/gpu:0", "/gpu:1", None, Some("/device:GPU:*")),
            ("/job:a/gpu:0", "/cpu:0", None, Some("/job:a")),
            ("/task:0", "/task:1", None, None),
        ];
        for (a, b, strict, soft) in cases {
            let a = FullName::parse(a).unwrap();
            let b = FullName::parse(b).unwrap();
            assert_eq!(a.merge(b), strict.and_then(FullName::parse));
            assert_eq!(a.merge_softly(b), soft.and_then(FullName::parse));
        }
    }
}
