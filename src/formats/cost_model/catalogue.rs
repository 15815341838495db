//! The catalogue of cards and hosts, from which machines are put together.

use std::sync::LazyLock;

use opplace_graph::source::{SourceFile, did_you_mean, setting};

use crate::cost::scan_literal;
use crate::formats::document::{Document, Node, Syntax};

static CARDS: LazyLock<Document> = LazyLock::new(|| parsed(include_str!("../../../cost_models/parts/cards.yaml")));
static HOSTS: LazyLock<Document> = LazyLock::new(|| parsed(include_str!("../../../cost_models/parts/hosts.yaml")));

fn parsed(text: &str) -> Document {
    Document::parse(&SourceFile::new("the catalogue", text), Syntax::Yaml).expect("the catalogue is YAML")
}

fn section(document: &'static Document, key: &str) -> Node<'static> {
    document.root().get(key).expect("the catalogue has its sections")
}

pub(super) fn text(node: Node) -> String {
    node.text().expect("the catalogue has text here").into()
}

/// A card or a host.
#[derive(Clone, Copy)]
pub struct Part {
    key: Node<'static>,
    node: Node<'static>,
}

impl Part {
    pub fn cards() -> impl Iterator<Item = Self> {
        section(&CARDS, "cards").pairs().map(|(key, node)| Self { key, node })
    }

    pub fn hosts() -> impl Iterator<Item = Self> {
        section(&HOSTS, "hosts").pairs().map(|(key, node)| Self { key, node })
    }

    pub fn default_host() -> Self {
        Self::named(&text(section(&HOSTS, "default"))).expect("the default is a host")
    }

    /// Case does not matter, and nor do dashes and spaces, so that `RTX 4090` is found too.
    pub fn named(name: &str) -> Option<Self> {
        let plain = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        let alias = section(&CARDS, "aliases").pairs().find(|&(alias, _)| plain(&text(alias)) == plain(name));
        let wanted = alias.map_or(plain(name), |(_, meant)| plain(&text(meant)));
        Self::cards().chain(Self::hosts()).find(|part| plain(&part.key()) == wanted)
    }

    /// What `-c` calls it.
    pub fn key(self) -> String {
        text(self.key)
    }

    pub(super) fn family(self) -> Option<Node<'static>> {
        section(&CARDS, "families").get(&text(self.node.get("family")?))
    }

    pub(super) fn find(self, key: &str) -> Option<Node<'static>> {
        self.node.get(key).or_else(|| self.family()?.get(key))
    }

    /// One of its values, or of its family's, as the catalogue spells that.
    pub fn get(self, key: &str) -> String {
        self.find(key).map(text).unwrap_or_default()
    }

    pub fn is_unified(self) -> bool {
        self.find("unified").is_some()
    }

    pub(super) fn quantity(self, key: &str) -> f64 {
        scan_literal(&self.get(key)).expect("a card has this figure").value
    }

    /// A card's peak in f32.
    pub fn flops(self) -> f64 {
        self.quantity("f32")
    }
}

/// Words by which people name a maker or a line of products, each with how the keys of its parts start.
const FAMILIES: [(&[&str], &str); 5] = [
    (&["mac", "macbook", "macos", "imac", "apple", "metal", "mps"], "m"),
    (&["nvidia", "geforce", "cuda", "rtx"], "rtx-"),
    (&["amd", "radeon", "rocm"], "rx-"),
    (&["ryzen", "strix"], "strix-"),
    (&["jetson", "orin"], "jetson-"),
];
/// A family's help names at most so many of its parts.
const MAX_NAMED: usize = 4;

/// For a name that is nearly a part's, or that of a family of them.
pub fn suggestion(name: &str) -> Option<String> {
    let keys: Vec<String> = Part::cards().chain(Part::hosts()).map(Part::key).collect();
    let lowercase = name.to_lowercase();
    // People often leave the brand out.
    if let Some(key) = keys.iter().find(|key| key.ends_with(&format!("-{lowercase}"))) {
        return Some(format!("did you mean `{key}`?"));
    }
    let first_word = lowercase.split(['-', ' ', '_']).next().unwrap_or_default();
    let Some((_, start)) = FAMILIES.iter().find(|(words, _)| words.contains(&first_word)) else {
        return did_you_mean(name, &keys);
    };
    did_you_mean(name, &keys).or_else(|| {
        let members: Vec<&String> = keys.iter().filter(|key| key.starts_with(start)).collect();
        let named: Vec<String> =
            members.iter().step_by(members.len().div_ceil(MAX_NAMED)).map(|key| format!("`{key}`")).collect();
        let list = setting("describe_cost_models");
        Some(format!(
            "name the chip, as in {}, or use `auto` for this machine; `{list}` lists them all",
            named.join(", ")
        ))
    })
}
