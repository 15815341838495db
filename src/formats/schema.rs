//! JSON Schemas of the files that people write. They say what an editor can check: keys, and the kinds of values.
//!
//! `tests/schema.rs` holds each mapping's keys to those that its reader takes.

use opplace_graph::ops::Class;
use opplace_graph::rewrite::Rewrites;
use opplace_graph::source::Error;
use opplace_solver::problem::{InferenceType, Machine};
use serde_json::{Map, Value, json};

use super::cost_model::BUILT_INS;
use crate::goal::Objective;
use crate::keyword::{Keyword, keyword};

/// A kind of file that has a JSON Schema, with which an editor checks and completes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    /// A graph with its cost model and constraints.
    Scenario,
    /// Devices, their rules and their links.
    CostModel,
}

impl Keyword for Schema {
    const WHAT: &str = "schema";

    fn all() -> Vec<Self> {
        vec![Self::Scenario, Self::CostModel]
    }

    fn word(self) -> &'static str {
        match self {
            Self::Scenario => "scenario",
            Self::CostModel => "cost-model",
        }
    }

    /// A scenario's own key is `cost_model`, so that is taken too.
    fn parse(text: &str) -> Result<Self, Error> {
        Ok(keyword(&text.replace('_', "-"))?)
    }
}

impl Schema {
    /// The schema's text.
    pub fn to_json(self) -> String {
        format!("{:#}\n", self.schema())
    }

    fn schema(self) -> Value {
        let (title, mut schema) = match self {
            Self::Scenario => ("An opplace scenario", scenario()),
            Self::CostModel => ("An opplace cost model", cost_model()),
        };
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        schema["title"] = title.into();
        schema["definitions"] = match self {
            Self::Scenario => json!({"op": op(), "rule": rule()}),
            Self::CostModel => json!({"rule": rule()}),
        };
        schema
    }
}

/// A key, its meaning and its value.
type Field = (&'static str, &'static str, Value);

/// A null is as good as leaving a key out.
fn mapping(required: &[&str], fields: impl IntoIterator<Item = Field>) -> Value {
    let property = |(key, meaning, value): Field| {
        let forms = if required.contains(&key) { json!([value]) } else { json!([value, {"type": "null"}]) };
        (key.to_owned(), json!({"description": meaning, "anyOf": forms}))
    };
    json!({
        "type": "object",
        "properties": fields.into_iter().map(property).collect::<Map<_, _>>(),
        "required": required,
        "patternProperties": {"^(x-|\\$schema$)": {}},
        "additionalProperties": false,
    })
}

fn by_name(value: Value) -> Value {
    json!({"type": "object", "additionalProperties": value})
}

fn list(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

fn either(one: Value, other: Value) -> Value {
    json!({"anyOf": [one, other]})
}

fn one_or_more(item: Value) -> Value {
    either(item.clone(), list(item))
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

/// A name such as `1.10` is a number to YAML.
fn text() -> Value {
    json!({"type": ["string", "number", "boolean"]})
}

/// Text that an editor completes from a list, and that may be something else.
fn suggested(words: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    json!({"type": "string", "examples": Value::from_iter(words)})
}

/// One of a list, in any case. The first form is the one that editors offer.
fn word<'a>(words: impl IntoIterator<Item = &'a str>) -> Value {
    let words: Vec<&str> = words.into_iter().collect();
    let any_case = |each: char| {
        if each.is_ascii_alphabetic() {
            format!("[{}{}]", each.to_ascii_lowercase(), each.to_ascii_uppercase())
        } else {
            each.to_string()
        }
    };
    let pattern: String = words.join("|").chars().map(any_case).collect();
    either(json!({"enum": words}), json!({"type": "string", "pattern": format!("^({pattern})$")}))
}

fn flag() -> Value {
    either(json!({"type": "boolean"}), word(["yes", "no"]))
}

/// A number, text with a unit, or a formula.
fn quantity() -> Value {
    json!({"type": ["number", "string"], "minimum": 0})
}

fn inference_type() -> Value {
    word(InferenceType::ALL.map(|each| each.name().as_str()))
}

fn cost_model_name() -> Value {
    suggested(BUILT_INS.iter().map(|(name, _)| *name))
}

fn scenario() -> Value {
    let constraints = [
        ("pin", "For each op or glob, the device that it must run on.", by_name(text())),
        ("colocate", "Groups of ops or globs that must share a device.", list(list(text()))),
    ];
    let assumptions = [
        ("dim", "The size of each open dimension: by its name, `batch`, or INPUT:AXIS."),
        ("shape", "The shape of an input, or of a tensor whose size depends on the data."),
        ("trips", "How many trips each loop makes."),
        ("probability", "How likely the first branches of an op are."),
    ];
    let assumptions = assumptions.map(|(key, meaning)| (key, meaning, by_name(one_or_more(text()))));
    let graph = either(json!({"type": "string"}), mapping(&["ops"], sections()));
    let fields = [
        ("graph", "The ops, or the path of a .tflite, .onnx or .mlir file.", graph),
        ("cost_model", "A built-in's name, a path, or a cost model in place.", either(cost_model_name(), cost_model())),
        (
            "objective",
            "What is minimised. The default is latency.",
            word(Objective::all().into_iter().map(Objective::name)),
        ),
        ("contiguous", "Under throughput, asks for stages in a line.", flag()),
        ("max_latency", "Under energy, the most that an inference may take.", quantity()),
        ("caveats", "What the costs leave out or assume, to be shown beside them.", one_or_more(text())),
        ("at_least", "Whether some ops are not priced.", flag()),
        ("constraints", "Where ops must run.", mapping(&[], constraints)),
        ("assume", "What the graph leaves open.", mapping(&[], assumptions)),
        ("description", "Free text.", text()),
        ("format", "The version of the format.", json!({"const": 1})),
    ];
    mapping(&["graph"], fields)
}

fn name() -> Field {
    ("name", "Distinct from all other names in the file.", text())
}

/// What the graph and a body have in common.
fn sections() -> [Field; 4] {
    let ty = || ("type", "An MLIR type, such as tensor<1x224x224x3xf32>.", json!({"type": "string"}));
    let size = ("weights", "Its bytes, in place of a type.", quantity());
    [
        ("ops", "In any order.", list(reference("op"))),
        ("inputs", "The tensors that come in.", list(mapping(&["name", "type"], [name(), ty()]))),
        ("constants", "Weights that ops may share.", list(mapping(&["name"], [name(), ty(), size]))),
        ("outputs", "NAME is an op's first result, and NAME:K its result K.", one_or_more(text())),
    ]
}

fn op() -> Value {
    let body = || {
        let probability =
            ("probability", "How likely a branch is.", json!({"type": "number", "minimum": 0, "maximum": 1}));
        either(mapping(&[], sections().into_iter().chain([probability])), list(reference("op")))
    };
    let costs = by_name(either(quantity(), by_name(quantity())));
    let fields = [
        name(),
        ("op", "What rules match, such as tfl.conv_2d. The default is custom.", text()),
        ("inputs", "Tensors and constants.", one_or_more(text())),
        ("type", "The MLIR type of its result, or a list of them.", one_or_more(json!({"type": "string"}))),
        ("cost", "A time for each device that can run it, or for each inference type there.", costs),
        ("weights", "Bytes that it holds besides its constants.", quantity()),
        ("flops", "Overrides the work that follows from its kind and operands.", quantity()),
        ("read", "The bytes that it reads, where that is not all of its inputs and weights.", quantity()),
        ("attributes", "What formulas see as attr.NAME.", json!({"type": "object"})),
        ("inference_type", "Needed where the operands' types do not imply it.", inference_type()),
        ("stateful", "True keeps it in order with all stateful ops. A name is a resource.", text()),
        ("shape_only", "Whether it reads only the shapes of its inputs.", flag()),
        ("body", "Makes it a loop.", body()),
        ("condition", "Runs once more than the body.", body()),
        ("trips", "How often the body runs.", quantity()),
        ("branches", "Bodies of which one runs.", list(body())),
    ];
    mapping(&["name", "type"], fields)
}

fn cost_model() -> Value {
    let fields = [
        (
            "devices",
            "Each kind of device by its name, and what is particular to an instance such as GPU:1.",
            by_name(either(device(), json!({"type": "null"}))),
        ),
        ("links", "Every device needs one to and from the host.", list(link())),
        ("parameters", "Named formulas, which other formulas may use.", by_name(text())),
        (
            "extends",
            "What this one changes: a built-in, a file, or a cost model in place.",
            either(cost_model_name(), json!({"type": "object"})),
        ),
        ("description", "Free text.", text()),
        ("format", "How the work in `measured` rules is counted. `calibrate` writes it.", json!({"enum": [1, 2]})),
    ];
    mapping(&[], fields)
}

fn device() -> Value {
    let count = json!({"type": "integer", "minimum": 1, "maximum": Machine::MAX_DEVICES});
    let fields = [
        ("ops", "Rules. The first that matches decides, and no match means unsupported.", list(reference("rule"))),
        ("host", "True for exactly one kind.", flag()),
        ("count", "How many instances there are.", count),
        ("inference_types", "Those that it runs. The default is all.", one_or_more(inference_type())),
        ("memory", "Room for weights, lasting state and live activations, such as 24 GB.", quantity()),
        ("spill", "The rate at which weights over `memory` are streamed.", quantity()),
        ("launch", "The time paid for each run of a subgraph.", quantity()),
        ("max_subgraphs", "A cap on its subgraphs.", quantity()),
        ("convert", "The time for each element that is quantized or dequantized.", quantity()),
        ("power", "What it draws while it works.", quantity()),
        ("count_activations", "Whether live tensors count against `memory`. They do, unless it spills.", flag()),
        ("rewrites", "Those that the solver may use there.", one_or_more(word(Rewrites::ALL.names()))),
        ("measured", "Rules that give only a cost, for ops that `ops` supports.", list(reference("rule"))),
        ("fuses", "Ops that it runs as one kernel.", list(fusion())),
        ("scale", "Multiplies every cost that a rule gives.", quantity()),
        ("reserve", "The part of `memory` that the driver and the display take.", quantity()),
        ("default_subgraphs", "How many subgraphs its runtime makes unless it is told otherwise.", quantity()),
        ("backend", "What runs its pieces, such as `cuda` or `cpu,threads=2`.", text()),
        ("borrows_weights", "Whether llama.cpp lends it the host's weights for a prompt.", flag()),
        ("llama_cpp_buffer", "What llama.cpp calls its memory, such as `ROCm{}`.", text()),
        ("parameters", "Its own values for some of the cost model's parameters.", by_name(text())),
        ("subgraphs_setting", "The option of its runtime that allows more than `default_subgraphs`.", text()),
    ];
    mapping(&[], fields)
}

fn matcher() -> Value {
    let class = mapping(&["class"], [("class", "A class of ops.", word(Class::NAMED.map(|(name, _)| name)))]);
    either(suggested(Class::NAMED.map(|(name, _)| format!("class:{name}"))), class)
}

fn fusion() -> Value {
    let op = either(one_or_more(matcher()), json!({"type": "object", "required": ["name"]}));
    let fields = [
        ("ops", "In their order, each as a rule's `match` or as name:NAME.", list(op)),
        ("when", "A condition on the first op, with the `flops` and `bytes` of the kernel.", text()),
        ("cost", "A formula. Without one, the kernel costs what its dearest op does.", quantity()),
    ];
    mapping(&["ops"], fields)
}

fn rule() -> Value {
    let fields = [
        ("match", "Op names, globs, and classes such as class:conv.", one_or_more(matcher())),
        ("when", "A condition, such as `out.rank <= 4`.", text()),
        ("cost", "A formula, such as `2 us + flops / 50 GFLOP/s`.", quantity()),
        ("supported", "False for ops that the device cannot run.", flag()),
        ("why", "The reason that explanations give.", text()),
    ];
    mapping(&["match"], fields)
}

fn link() -> Value {
    let pair = json!({"type": "array", "items": text(), "minItems": 2, "maxItems": 2});
    let fields = [
        ("between", "The two devices of a link that runs both ways.", pair),
        ("from", "Where a one-way link starts.", text()),
        ("to", "Where it ends.", text()),
        ("latency", "The time paid for each tensor.", quantity()),
        ("bandwidth", "Such as 12 GB/s.", quantity()),
        ("power", "What it draws while it works.", quantity()),
        ("concurrent", "True if transfers never wait for each other.", flag()),
    ];
    mapping(&[], fields)
}
