//! StableHLO has a few structured attributes where the file has flat options. This turns each into the other.

use foldhash::HashMap;
use opplace_graph::dialects::hlo::{self, DOT_NUMBERS};
use opplace_graph::ir::{Attribute, Dense, Dictionary, Op, Scalar, comma_separated};
use opplace_graph::source::{Diagnostic, Fallible};

const DIMENSION_NUMBERS: &str = "dimension_numbers";
/// The only field among the dimension numbers that is no list.
const INDEX_VECTOR: &str = "index_vector_dim";
/// An empty one of these stands for the default, which the dialect spells by leaving it out.
const OPTIONAL_LISTS: [&str; 8] = [
    "window_strides",
    "padding",
    "lhs_dilation",
    "rhs_dilation",
    "window_reversal",
    "precision_config",
    "base_dilations",
    "window_dilations",
];

/// The options that place the axes of one of a convolution's tensors.
#[derive(Clone, Copy)]
struct AxisOptions {
    /// The options that each hold one axis, with that axis's letter in the dialect.
    labelled: [(&'static str, &'static str); 2],
    /// The option that lists the spatial axes.
    spatial: &'static str,
}

const INPUT_AXES: AxisOptions = AxisOptions {
    labelled: [("input_batch_dimension", "b"), ("input_feature_dimension", "f")],
    spatial: "input_spatial_dimensions",
};
const KERNEL_AXES: AxisOptions = AxisOptions {
    labelled: [("kernel_input_feature_dimension", "i"), ("kernel_output_feature_dimension", "o")],
    spatial: "kernel_spatial_dimensions",
};
const OUTPUT_AXES: AxisOptions = AxisOptions {
    labelled: [("output_batch_dimension", "b"), ("output_feature_dimension", "f")],
    spatial: "output_spatial_dimensions",
};

/// An attribute `key = #stablehlo.mnemonic<...>` whose fields have the same names as the options that hold them.
struct Record {
    key: &'static str,
    mnemonic: &'static str,
    names: &'static [&'static str],
}

fn record(kind: &str) -> Option<Record> {
    Some(match kind {
        "stablehlo.dot_general" => Record {
            key: DOT_NUMBERS,
            mnemonic: "dot",
            names: &[
                "lhs_batching_dimensions",
                "rhs_batching_dimensions",
                "lhs_contracting_dimensions",
                "rhs_contracting_dimensions",
            ],
        },
        "stablehlo.gather" => Record {
            key: DIMENSION_NUMBERS,
            mnemonic: "gather",
            names: &["offset_dims", "collapsed_slice_dims", "start_index_map", INDEX_VECTOR],
        },
        "stablehlo.scatter" => Record {
            key: "scatter_dimension_numbers",
            mnemonic: "scatter",
            names: &["update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims", INDEX_VECTOR],
        },
        _ => return None,
    })
}

/// Turns the options of an op, which are all there, into the dialect's attributes.
pub fn nest(kind: &str, options: &mut Dictionary) -> Fallible<()> {
    let damaged = |what| Diagnostic::new(format!("the model is damaged: `{kind}` has {what}"));
    for key in OPTIONAL_LISTS {
        if options.get(key).is_some_and(|list| list.items().is_empty()) {
            options.remove(key);
        }
    }
    if let Some(ends) = options.get("padding").and_then(Attribute::as_integers) {
        let (pairs, []) = ends.as_chunks::<2>() else { return Err(damaged("a padding with only one end")) };
        options.set("padding".into(), Dense::from_integers(&[pairs.len() as i64, 2], Scalar::I64, &ends).into());
    }
    if let Some(Record { key, mnemonic, names }) = record(kind) {
        let field = |name| match options.remove(name)? {
            Attribute::Integer(axis, _) => Some(format!("{name} = {axis}")),
            list if list.items().is_empty() => None,
            list => Some(format!("{name} = [{}]", comma_separated(list.as_integers()?))),
        };
        let fields = comma_separated(names.iter().copied().filter_map(field).collect::<Vec<_>>());
        options.set(key.into(), Attribute::Opaque(arcstr::format!("#stablehlo.{mnemonic}<{fields}>")));
    } else if kind == "stablehlo.convolution" {
        let input = take_labels(options, INPUT_AXES);
        let kernel = take_labels(options, KERNEL_AXES);
        let output = take_labels(options, OUTPUT_AXES);
        let (Some(input), Some(kernel), Some(output)) = (input, kernel, output) else {
            return Err(damaged("dimensions that do not name each axis once"));
        };
        let numbers = arcstr::format!("#stablehlo.conv<[{input}]x[{kernel}]->[{output}]>");
        options.set(DIMENSION_NUMBERS.into(), Attribute::Opaque(numbers));
    }
    Ok(())
}

/// Removes the options for one tensor's axes, and gives the axes' labels in order, such as `b, 0, 1, f`.
fn take_labels(options: &mut Dictionary, AxisOptions { labelled, spatial }: AxisOptions) -> Option<String> {
    let spatial = options.remove(spatial)?.as_integers()?;
    let mut axes: Vec<(i64, String)> = spatial.into_iter().zip((0..).map(|label: usize| label.to_string())).collect();
    for (name, label) in labelled {
        axes.push((options.remove(name)?.as_integer()?, label.into()));
    }
    axes.sort_unstable();
    let is_whole = axes.iter().map(|axis| axis.0).eq(0..axes.len() as i64);
    is_whole.then(|| comma_separated(axes.iter().map(|axis| &axis.1)).to_string())
}

/// Replaces an op's dimension numbers among `options` by the options that hold them.
pub fn flatten(op: &Op, options: &mut Dictionary) -> Fallible<()> {
    let (key, flat) = if let Some(Record { key, names, .. }) = record(&op.kind) {
        let Some(numbers) = op.get(key) else { return Ok(()) };
        (key, record_options(numbers, names))
    } else if op.kind == "stablehlo.convolution" && op.has(DIMENSION_NUMBERS) {
        (DIMENSION_NUMBERS, layout_options(op))
    } else {
        return Ok(());
    };
    let flat = flat.ok_or_else(|| Diagnostic::new(format!("its `{key}` has a value that a `.tflite` cannot hold")))?;
    options.remove(key);
    options.extend(flat.into_iter().map(|(name, value)| (name.into(), value)));
    Ok(())
}

fn record_options(numbers: &Attribute, names: &[&'static str]) -> Option<Vec<(&'static str, Attribute)>> {
    // The dialect has fields that the file has no option for, such as a gather's batching dimensions.
    let text = numbers.as_opaque()?;
    if text.matches('=').count() != names.iter().filter(|&name| text.contains(name)).count() {
        return None;
    }
    let option = |name| {
        let axes = hlo::field(numbers, name)?;
        let only = Attribute::i64(axes.first().copied().unwrap_or(0));
        Some((name, if name == INDEX_VECTOR { only } else { hlo::integer_list("stablehlo", axes) }))
    };
    names.iter().copied().map(option).collect()
}

fn layout_options(op: &Op) -> Option<Vec<(&'static str, Attribute)>> {
    let mut options = Vec::new();
    for (labels, AxisOptions { labelled, spatial }) in
        hlo::layouts(op)?.into_iter().zip([INPUT_AXES, KERNEL_AXES, OUTPUT_AXES])
    {
        let axes: HashMap<&str, i64> = labels.iter().copied().zip(0..).collect();
        for (name, label) in labelled {
            options.push((name, Attribute::i64(*axes.get(label)?)));
        }
        let each = (0..labels.len() - labelled.len()).map(|label| axes.get(label.to_string().as_str()).copied());
        options.push((spatial, hlo::integer_list("stablehlo", each.collect::<Option<Vec<_>>>()?)));
    }
    Some(options)
}
