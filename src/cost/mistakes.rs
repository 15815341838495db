//! Finds the slips in a cost model or a scenario that would otherwise leave a device idle without a word.
//!
//! One cost model serves many models, so a rule for a real op that this one lacks is no slip. Nor is any name that the
//! program really has.

use foldhash::{HashMap, HashSet};
use opplace_graph::dialects::{Spelling, is_near_miss};
use opplace_graph::ir::{Attribute, Module, OpId, keys};
use opplace_graph::ops::{BOUNDARY, Class, class_of, is_structural};
use opplace_graph::source::{Diagnostic, Diagnostics, Error, ErrorKind, Fallible, Pattern, or_list};

use super::{CostModel, DeviceKind, FusedOp, Matcher, Rule};
use crate::device::DeviceName;

/// The kind of a scenario's op that states none.
const DEFAULT_KIND: &str = "custom";
/// So many of a program's kinds are compared with the known ones. A generated program may have one for each op.
const MAX_COMPARED: usize = 1000;

/// Refuses rules that can match no op, a scenario's ops that no rule knows, and accelerators that nothing can run on.
pub fn check_for_mistakes(program: &Module, model: &CostModel, is_scenario: bool) -> Result<(), Error> {
    let checker = Checker::new(program, model);
    let mut faults = Diagnostics::default();
    checker.check_rules(&mut faults);
    checker.check_fusions(&mut faults);
    if is_scenario {
        checker.check_ops(&mut faults);
    }
    checker.check_devices(&mut faults);
    faults.check(ErrorKind::BadInput)
}

struct Checker<'a> {
    program: &'a Module,
    model: &'a CostModel,
    kinds: HashSet<&'a str>,
    /// The first op of each kind that has no `cost` of its own, in the program's order.
    priced_by_rules: Vec<OpId>,
    /// Whether the program's ops have kinds of the user's own making.
    has_labels: bool,
}

impl<'a> Checker<'a> {
    fn new(program: &'a Module, model: &'a CostModel) -> Self {
        // For each kind, whether it is among `priced_by_rules`.
        let mut seen: HashMap<&str, bool> = HashMap::default();
        let mut priced_by_rules = Vec::new();
        program.walk(program.root, &mut |id| {
            let op = &program[id];
            let is_listed = seen.entry(op.written_kind()).or_default();
            if !*is_listed && op.attributes.get(&keys::EXPLICIT_COSTS).is_none() && !is_structural(op) {
                *is_listed = true;
                priced_by_rules.push(id);
            }
        });
        let kinds: HashSet<&str> = seen.into_keys().collect();
        let has_labels = kinds.iter().any(|&kind| !kind.contains('.') && kind != DEFAULT_KIND);
        Self { program, model, kinds, priced_by_rules, has_labels }
    }

    fn accelerators(&self) -> impl Iterator<Item = &'a DeviceKind> {
        let host = self.model.machine.host;
        self.model.kinds.iter().filter(move |device| !device.instances.contains(&host))
    }

    fn is_in_the_program(&self, pattern: &Pattern) -> bool {
        self.kinds.contains(pattern.text()) || pattern.is_glob() && self.kinds.iter().any(|kind| pattern.matches(kind))
    }

    fn check_rules(&self, faults: &mut Diagnostics) {
        let mut spellings: HashMap<&str, Spelling> = HashMap::default();
        let mut reported = HashSet::default();
        for device in &self.model.kinds {
            for rule in device.rules.iter() {
                for pattern in patterns(rule) {
                    if faults.is_full() || reported.contains(pattern.text()) {
                        continue;
                    }
                    let spelling = spellings.entry(pattern.text()).or_insert_with(|| self.spelling(pattern));
                    if let Some(meant) = self.slip(pattern, spelling, rule, device) {
                        reported.insert(pattern.text());
                        let error = rule.span.error(format!("`{:.80}` matches no op", pattern.text()));
                        faults.push(error.help(self.suggestion(pattern.text(), &meant)));
                    }
                }
            }
        }
        if faults.is_empty() && !self.has_labels && !self.priced_by_rules.is_empty() {
            for device in self.accelerators() {
                faults.keep(self.check_not_only_labels(device, &spellings));
            }
        }
    }

    /// A kernel with an op that cannot exist would never be found.
    fn check_fusions(&self, faults: &mut Diagnostics) {
        let is_in_program = |name: &String| self.kinds.contains(name.as_str()) || self.matched_by(name).count() > 0;
        let mut seen = HashSet::default();
        for fusion in self.model.kinds.iter().flat_map(|device| device.fusions.iter()) {
            for op in &fusion.ops {
                let FusedOp::AnyOf(matchers) = op else { continue };
                for pattern in patterns_among(matchers).filter(|pattern| seen.insert(pattern.text())) {
                    let meant = match self.spelling(pattern) {
                        Spelling::Wrong(meant) => meant,
                        Spelling::Label(meant) if meant.iter().any(is_in_program) => meant,
                        _ => continue,
                    };
                    let error = fusion.span.error(format!("`{:.80}` matches no op", pattern.text()));
                    faults.push(error.help(self.suggestion(pattern.text(), &meant)));
                }
            }
        }
    }

    /// A label may be meant for some scenario, but not if the device is then left with no rule for a real op.
    fn check_not_only_labels(&self, device: &DeviceKind, spellings: &HashMap<&str, Spelling>) -> Fallible<()> {
        let mut first = None;
        for rule in supporting_rules(device) {
            for matcher in &rule.matchers {
                let Matcher::Kind(pattern) = matcher else { return Ok(()) };
                let Some(Spelling::Label(meant)) = spellings.get(pattern.text()) else { return Ok(()) };
                first.get_or_insert((rule, pattern.text(), meant));
            }
        }
        let Some((rule, text, meant)) = first else { return Ok(()) };
        let message = format!("`{text:.80}` matches no op, so {} runs none", device.name);
        Err(rule.span.error(message).help(self.suggestion(text, meant)))
    }

    fn spelling(&self, pattern: &Pattern) -> Spelling {
        let text = pattern.text();
        if self.is_in_the_program(pattern) {
            return Spelling::Plausible;
        } else if text.contains('.') && text.contains([',', '|', ' ']) {
            return Spelling::Wrong(Vec::new());
        }
        let last_word = text.rsplit([':', '.', ' ', '=']).next().unwrap_or_default();
        match Spelling::of_pattern(pattern) {
            _ if last_word != text && text.to_lowercase().starts_with("class") => {
                Spelling::Wrong(with_classes(last_word, Vec::new()))
            }
            Spelling::Label(meant) => {
                let mut meant = with_classes(text, meant);
                let own = self.priced_by_rules.iter().take(MAX_COMPARED).map(|&op| self.program[op].written_kind());
                meant.extend(own.filter(|kind| is_near_miss(text, kind)).map(|kind| kind.to_string()));
                Spelling::Label(meant)
            }
            other => other,
        }
    }

    /// What an item of a rule's `match` may have been meant to be, if it is a slip.
    fn slip(&self, pattern: &Pattern, spelling: &Spelling, rule: &Rule, device: &DeviceKind) -> Option<Vec<String>> {
        let (Spelling::Label(meant) | Spelling::Wrong(meant)) = spelling else { return None };
        let text = pattern.text();
        let is_named = |each: &str| device.rules.iter().any(|rule| names(rule, each));
        let is_label = matches!(spelling, Spelling::Label(_));
        let is_plain_word = text.chars().all(|each| each.is_ascii_lowercase());
        let is_slip = if rule.is_measured && is_label && !is_plain_word && !self.has_labels {
            // A name that lacks only its dialect would leave the measurement unused.
            meant.iter().any(|each| self.matched_by(each).next().is_some() && !names(rule, each))
        } else if rule.is_measured || is_label && self.has_labels {
            // It is for whatever was measured, or for another scenario's ops, unless it misses an op that is here.
            meant.iter().any(|each| self.matched_by(each).next().is_some() && !is_named(each))
        } else if is_label && is_plain_word {
            // So is a plain word, which is how scenarios name their ops.
            meant.iter().flat_map(|each| self.matched_by(each)).any(|kind| !covers(rule, kind))
        } else if is_label {
            !meant.is_empty() && !meant.iter().any(|each| names(rule, each))
        } else {
            true
        };
        is_slip.then(|| meant.clone())
    }

    /// The program's kinds that rules price, and that a `match` with this text would match.
    fn matched_by(&self, text: &str) -> impl Iterator<Item = &str> {
        let matcher = Matcher::parse(text).ok();
        let kinds = self.priced_by_rules.iter().map(|&op| self.program[op].written_kind().as_str());
        kinds.filter(move |kind| matcher.as_ref().is_some_and(|matcher| matcher.matches(kind, class_of(kind))))
    }

    /// Suggests what the program has before what it lacks, and its own dialect before the others.
    fn suggestion(&self, written: &str, meant: &[String]) -> String {
        let dialect = |kind: &str| kind.split_once('.').map(|(dialect, _)| dialect.to_owned());
        let dialects: HashSet<String> = self.kinds.iter().filter_map(|kind| dialect(kind)).collect();
        let fit = |each: &String| {
            (self.matched_by(each).next().is_some(), dialect(each).is_none_or(|own| dialects.contains(&own)))
        };
        let best = meant.iter().map(fit).max();
        let best: Vec<String> =
            meant.iter().filter(|&each| Some(fit(each)) == best).take(3).map(|each| format!("`{each}`")).collect();
        if !best.is_empty() {
            return format!("did you mean {}?", or_list(best));
        } else if written.contains([',', '|', ' ']) {
            return "give several ops as a list: `match: [FIRST, SECOND]`".into();
        }
        let example = self.priced_by_rules.first().map(|&op| format!(", as in `{}`", self.program[op].written_kind()));
        format!("name an op with its dialect{}, or a class, as in `class:conv`", example.unwrap_or_default())
    }

    fn check_ops(&self, faults: &mut Diagnostics) {
        let all_rules = || self.model.kinds.iter().flat_map(|device| device.rules.iter());
        let is_offloaded = |kind: &str| self.accelerators().any(|device| supports(device, kind));
        let has_rules = self.accelerators().any(|device| supporting_rules(device).next().is_some());
        let compared = &self.priced_by_rules[..self.priced_by_rules.len().min(MAX_COMPARED)];
        let offloads_some = compared.iter().any(|&op| is_offloaded(self.program[op].written_kind()));
        for &id in compared {
            let op = &self.program[id];
            let kind = op.written_kind().as_str();
            let is_spelt_out = |rule: &Rule| patterns(rule).any(|pattern| pattern.text() == kind);
            if kind == DEFAULT_KIND || !op.regions.is_empty() || faults.is_full() || all_rules().any(is_spelt_out) {
                continue;
            }
            let meant = match Spelling::of_kind(kind) {
                Spelling::Plausible => continue,
                Spelling::Wrong(meant) => meant,
                Spelling::Label(_) if all_rules().any(|rule| names(rule, kind)) => continue,
                Spelling::Label(meant) => {
                    let would_gain = |device: &DeviceKind| {
                        !supports(device, kind) && meant.iter().any(|each| supports(device, each))
                    };
                    // A light op of the user's own, among others that are offloaded, is meant for the host.
                    let matters = op.has(&keys::FLOPS) || op.has(&keys::WEIGHTS) || !offloads_some;
                    if !self.accelerators().any(would_gain) && (!has_rules || is_offloaded(kind) || !matters) {
                        continue;
                    }
                    meant
                }
            };
            faults.push(self.unknown_op(id, &meant));
        }
    }

    fn unknown_op(&self, op: OpId, meant: &[String]) -> Diagnostic {
        let kind = self.program[op].written_kind();
        let message = format!("no rule knows the op `{kind:.80}`, and `{}` has no `cost`", self.program[op].name());
        let error = self.program.error(op, message);
        if meant.is_empty() {
            return error.help(format!(
                "give it a `cost` or a rule, the name of a real op, or `op: {DEFAULT_KIND}` if only the host runs it"
            ));
        }
        error.help(format!("{} If not, give it a `cost` or a rule", self.suggestion(kind, meant)))
    }

    /// Annotating writes scenarios with no rules and a `cost` for every op, and keeps the devices that can run none of
    /// them. So in such a scenario, a device that no op names is no slip.
    fn check_devices(&self, faults: &mut Diagnostics) {
        let has_rules = self.model.kinds.iter().any(|device| device.rules.iter().next().is_some());
        if !has_rules && self.priced_by_rules.iter().all(|&op| self.program[op].kind == BOUNDARY) {
            return;
        }
        for device in self.accelerators() {
            let is_off = self.model.machine.devices[device.instances[0]].max_subgraphs == Some(0);
            if is_off || device.rules.iter().any(|rule| !rule.is_measured) || self.is_named_by_a_cost(device) {
                continue;
            }
            let message = format!("{} can run nothing: it has no `ops`, and no op's `cost` names it", device.name);
            let help = match self.accelerators().find(|other| supporting_rules(other).next().is_some()) {
                Some(other) => format!(
                    "give it `ops`; if it is one more {0}, raise the `count` of {0} and set that instance apart",
                    other.name
                ),
                None => "give it rules, such as `ops: [{match: class:conv, cost: flops / 1 TFLOP/s}]`".to_owned(),
            };
            faults.push(device.span.error(message).help(help));
        }
    }

    fn is_named_by_a_cost(&self, device: &DeviceKind) -> bool {
        let is_its_name = |name: &str| DeviceName::parse(name).kind.eq_ignore_ascii_case(&device.name);
        let mut is_named = false;
        self.program.walk(self.program.root, &mut |op| {
            if !is_named
                && let Some(costs) = self.program[op].get(&keys::EXPLICIT_COSTS).and_then(Attribute::as_dictionary)
            {
                is_named = costs.iter().any(|(name, _)| is_its_name(name));
            }
        });
        is_named
    }
}

fn patterns(rule: &Rule) -> impl Iterator<Item = &Pattern> {
    patterns_among(&rule.matchers)
}

fn patterns_among(matchers: &[Matcher]) -> impl Iterator<Item = &Pattern> {
    matchers.iter().filter_map(|matcher| if let Matcher::Kind(pattern) = matcher { Some(pattern) } else { None })
}

/// The rules that let a device run some op.
fn supporting_rules(device: &DeviceKind) -> impl Iterator<Item = &Rule> {
    device.rules.iter().filter(|rule| !rule.is_measured && rule.cost.is_some())
}

/// Whether a device may run ops of a kind, whatever the conditions of its rules say.
fn supports(device: &DeviceKind, kind: &str) -> bool {
    supporting_rules(device).any(|rule| covers(rule, kind))
}

fn covers(rule: &Rule, kind: &str) -> bool {
    rule.matchers.iter().any(|matcher| matcher.matches(kind, class_of(kind)))
}

/// Whether a rule picks out a kind, or a class that is given as `class:NAME`, and is not just for all ops.
fn names(rule: &Rule, text: &str) -> bool {
    rule.matchers.iter().any(|matcher| match matcher {
        Matcher::Kind(pattern) => pattern.text() != "*" && pattern.matches(text),
        Matcher::Class(class) => text.strip_prefix("class:") == Some(class.name()),
    })
}

/// Adds the classes that a word is a near miss of. One that it spells exactly comes first.
fn with_classes(word: &str, mut meant: Vec<String>) -> Vec<String> {
    for (name, _) in Class::NAMED {
        if is_near_miss(word, name) {
            meant.insert(if word == name { 0 } else { meant.len() }, format!("class:{name}"));
        }
    }
    meant
}
