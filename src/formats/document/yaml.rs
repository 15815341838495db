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
        // Parsing again lets the readers report duplicates along with all other faults. This one is kept, because they
        // do not see a duplicate within a mapping that is merged in.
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

/// The place of a fault in the syntax, which the parser counts in characters and not in bytes.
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

/// Our own words for a limit that the parser reports. It has several limits for each of ours.
fn broken_limit(message: &str) -> Option<String> {
    let has = |words: &[&str]| words.iter().any(|word| message.contains(word));
    if has(&["Depth", "recursion limit"]) {
        Some(format!("the nesting is over the limit of {MAX_DEPTH} levels"))
    } else if has(&["budget breached", "replay"]) {
        let mebibytes = MAX_ALIASED_BYTES >> 20;
        Some(format!("aliases expand past the limit of {MAX_ALIASED_NODES} nodes or {mebibytes} MiB"))
    } else {
        None
    }
}

/// Adds a tree's entries to the document.
fn flatten(tree: &Spanned<Tree>, document: &mut Document) {
    let span = tree.defined.span();
    let start = span.byte_offset().unwrap_or(0) as u32;
    let end = start + span.byte_len().unwrap_or(0) as u32;
    match &tree.value {
        Tree::Null => document.push(start, Content::Null),
        Tree::Plain => document.push(start, Content::Plain { start, end }),
        Tree::Text(text) => document.push_unescaped(start, text),
        Tree::List(inner) | Tree::Mapping(inner) => {
            let entry = document.push_placeholder(start);
            for each in inner {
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
        let mut inner = Vec::new();
        while let Some(item) = items.next_element()? {
            inner.push(item);
        }
        Ok(Tree::List(inner))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Tree, A::Error> {
        let mut inner = Vec::new();
        while let Some((key, value)) = entries.next_entry()? {
            inner.extend([key, value]);
        }
        Ok(Tree::Mapping(inner))
    }
}
