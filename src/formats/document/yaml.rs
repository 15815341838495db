//! Reads YAML. This is the only place that knows which parser does it.

use std::fmt;
use std::sync::Arc;

use opplace_graph::source::{Diagnostic, Fallible, Position, SourceFile};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{DuplicateKeyPolicy, Error, Location, NonFiniteFloatPolicy, Spanned};

use super::{Content, Document};

/// How many nodes aliases may add, in all.
const MAX_ALIASED_NODES: usize = 5_000_000;
const MAX_ALIASED_BYTES: usize = 1 << 28;
const MAX_DEPTH: usize = 100;

pub fn read(file: &Arc<SourceFile>, document: &mut Document) -> Fallible<()> {
    let tree = parse(&file.text, DuplicateKeyPolicy::Error).or_else(|error| match *error {
        // Readers report duplicates along with all other faults, but do not see those inside what is merged in.
        Error::DuplicateMappingKey { key: Some(key), location } => {
            document.duplicate = Some(file.span(position(file, location)).error(format!("duplicate key `{key}`")));
            parse(&file.text, DuplicateKeyPolicy::PassThrough)
        }
        _ => Err(error),
    });
    flatten(&tree.map_err(|error| invalid(file, &error))?, document);
    Ok(())
}

fn parse(text: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Spanned<Tree>, Box<Error>> {
    // The parser's own limits would refuse a scenario of ten thousand ops. The file's size bounds all but aliases.
    let size = text.len() + 16;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: 2 * size + MAX_ALIASED_NODES,
            max_nodes: size + MAX_ALIASED_NODES,
            max_total_scalar_bytes: size + MAX_ALIASED_BYTES,
            max_total_comment_bytes: size,
            max_aliases: size,
            max_anchors: size,
            max_merge_keys: size + MAX_ALIASED_NODES,
            max_depth: MAX_DEPTH,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        duplicate_keys: duplicate_keys,
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        emit_comments: false,
        with_snippet: false,
    };
    Ok(serde_saphyr::from_str_with_options(text, options)?)
}

/// A fault in the syntax is placed only by characters.
fn position(file: &SourceFile, location: Location) -> Position {
    let found = file.text.char_indices().nth(location.span().offset() as usize);
    Position::offset(found.map_or(file.text.len(), |(offset, _)| offset))
}

fn invalid(file: &Arc<SourceFile>, error: &Error) -> Diagnostic {
    let span = file.span(error.location().map_or(Position::WholeFile, |location| position(file, location)));
    if let Some(limit) = broken_limit(&error.to_string()) {
        return span.error(limit);
    }
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let is_oddly_indented =
        |line: &str| line.trim_start_matches(' ').starts_with(char::is_whitespace) && !line.trim().is_empty();
    let help = if cause.contains("alias") || cause.contains("anchor") {
        Some("text that starts with `*` or `&` needs quotes".into())
    } else {
        let odd = file.lines().position(|(_, line)| is_oddly_indented(line));
        odd.map(|index| format!("line {} is indented with something other than plain spaces", index + 1))
    };
    span.error(format!("invalid YAML: {cause}")).maybe_help(help)
}

/// The parser has several limits for each of ours, and speaks of its own.
fn broken_limit(message: &str) -> Option<String> {
    let has = |words: &[&str]| words.iter().any(|word| message.contains(word));
    if has(&["Depth", "recursion limit"]) {
        Some(format!("the nesting is over the limit of {MAX_DEPTH} levels"))
    } else {
        let nodes = MAX_ALIASED_NODES;
        let mebibytes = MAX_ALIASED_BYTES >> 20;
        has(&["budget breached", "replay"])
            .then(|| format!("aliases expand past the limit of {nodes} nodes or {mebibytes} MiB"))
    }
}

fn extent(location: Location) -> (u32, u32) {
    let start = location.span().byte_offset().unwrap_or(0) as u32;
    (start, start + location.span().byte_len().unwrap_or(0) as u32)
}

fn flatten(tree: &Spanned<Tree>, document: &mut Document) {
    let (start, end) = extent(tree.defined);
    match &tree.value {
        Tree::Null => _ = document.push(start, Content::Null),
        Tree::Plain => _ = document.push(start, Content::Plain { start, end }),
        Tree::Text(text) => document.push_unescaped(start, text),
        Tree::List(inner) | Tree::Mapping(inner) => {
            let entry = document.push(start, Content::Null);
            for each in inner.iter() {
                flatten(each, document);
            }
            let end = document.end();
            document.entries[entry].content =
                if matches!(tree.value, Tree::List(_)) { Content::List { end } } else { Content::Mapping { end } };
        }
    }
}

enum Tree {
    Null,
    /// A number or a boolean, which is read again from its place in the text.
    Plain,
    Text(String),
    List(Vec<Spanned<Tree>>),
    /// Keys and values in turn.
    Mapping(Vec<Spanned<Tree>>),
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor)
    }
}

struct TreeVisitor;

macro_rules! plain {
    ($($method:ident: $ty:ty),*) => {$(
        fn $method<E>(self, _: $ty) -> Result<Tree, E> {
            Ok(Tree::Plain)
        }
    )*};
}

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    plain!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_none<E>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Tree, E> {
        Ok(Tree::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Tree::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Tree, A::Error> {
        let mut inner = Vec::new();
        while let Some((key, value)) = entries.next_entry()? {
            inner.extend([key, value]);
        }
        Ok(Tree::Mapping(inner))
    }
}
