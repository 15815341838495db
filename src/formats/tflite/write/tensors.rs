//! Describes the tensors that the source model does not have, and encodes their data.

use bytes::Bytes;
use opplace_graph::ir::{Attribute, DYNAMIC, DenseData, Op, Quantized, Scalar, Signedness, Type, TypeKind};
use opplace_graph::mlir::Resources;
use opplace_graph::source::{Diagnostic, Fallible};

use crate::formats::tflite::builder::{Field, Fields, bytes, int, ints, tables, vector};
use crate::formats::tflite::constants::packed_bits;
use crate::formats::tflite::schema::{dimension, quantization, sparsity, tensor};
use crate::formats::tflite::tensors::element_type;

/// One number in the text can stand for any amount of data.
const MAX_REPEATED_BYTES: f64 = (1u64 << 30) as f64;

/// The schema's number for the type of a tensor's elements.
pub fn type_code(ty: &Type) -> Option<i32> {
    let stored: Type = match &**ty.element() {
        TypeKind::Quantized(quantized) => quantized.storage().into(),
        TypeKind::Scalar(Scalar::Integer(bits, Signedness::Signed)) => Scalar::signless(*bits).into(),
        // The file does not say what a resource or a variant holds.
        TypeKind::Opaque(text) => TypeKind::Opaque(text.split('<').next()?.into()).into(),
        _ => ty.element().clone(),
    };
    (0..).map_while(|code| element_type(code).ok()).position(|known| known == stored).map(|code| code as i32)
}

/// The table for a tensor of this type and name, without its data.
pub fn describe(ty: &Type, name: &str) -> Fallible<Fields> {
    let unfit = || Diagnostic::new(format!("a `.tflite` cannot hold a `{ty}`"));
    let sizes = ty.shape().unwrap_or_default().iter().map(|&size| i32::try_from(size).map_err(|_| unfit()));
    let signature: Vec<i32> = sizes.collect::<Fallible<_>>()?;
    let default: Vec<i32> = signature.iter().map(|&size| if size == DYNAMIC as i32 { 1 } else { size }).collect();
    let mut fields = vec![
        (tensor::SHAPE, ints(&default)),
        (tensor::TYPE, int(type_code(ty).filter(|_| ty.is_tensor()).ok_or_else(unfit)?)),
        (tensor::NAME, bytes(name)),
        (tensor::HAS_RANK, int(ty.shape().is_some().into())),
    ];
    if signature != default {
        fields.push((tensor::SHAPE_SIGNATURE, ints(&signature)));
    }
    if let Some(quantized) = ty.quantized() {
        fields.push((tensor::QUANTIZATION, scales(quantized)));
    }
    Ok(fields)
}

fn scales(Quantized { scales, axis, .. }: &Quantized) -> Field {
    Field::Table(vec![
        (quantization::SCALE, vector(scales.iter().map(|each| (f64::from_bits(each.0) as f32).to_le_bytes()))),
        (quantization::ZERO_POINT, vector(scales.iter().map(|each| each.1.to_le_bytes()))),
        (quantization::DIMENSION, int(axis.unwrap_or(0) as i32)),
    ])
}

/// A constant's data as the file stores it.
pub fn data(resources: &Resources, constant: &Op) -> Fallible<Bytes> {
    let missing = || Diagnostic::new("its data is not in the file, or has a type that opplace does not write");
    let dense =
        constant.get("compressed_data").or(constant.get("value")).and_then(Attribute::as_dense).ok_or_else(missing)?;
    let count = dense.ty.elements().unwrap_or_default() as usize;
    let raw = match &dense.data {
        DenseData::Raw(raw) => raw.clone(),
        DenseData::Resource(name) => resources.data(name).ok_or_else(missing)?.into(),
        DenseData::Strings(strings) => {
            // A single string stands for all the elements, and each copy also takes a four-byte offset.
            if let [only] = &strings[..] {
                check_repeats(only.len() + 4, count)?;
            }
            return Ok(encode_strings(strings.iter().cycle().take(count)));
        }
    };
    let width = dense.ty.element().bytes().unwrap_or_default() as usize;
    let raw = match raw.len() {
        length if length == width * count => raw,
        length if length == width => {
            check_repeats(width, count)?;
            raw.repeat(count).into()
        }
        length => return Err(Diagnostic::new(format!("{length} bytes of data do not make a `{}`", dense.ty))),
    };
    Ok(match packed_bits(&dense.ty) {
        Some(bits) => {
            let pack =
                |numbers: &[u8]| numbers.iter().rev().fold(0, |byte, number| byte << bits | number & ((1 << bits) - 1));
            raw.chunks(8 / bits).map(pack).collect()
        }
        None => raw,
    })
}

fn check_repeats(bytes: usize, count: usize) -> Fallible<()> {
    if bytes as f64 * count as f64 > MAX_REPEATED_BYTES {
        Err(Diagnostic::new("written out, its data is over the limit of 1 GiB"))
    } else {
        Ok(())
    }
}

/// The type and data of a bias that adds nothing to a convolution, whose `filter` has its channels along `axis`.
pub fn zero_bias(input: &Type, filter: &Type, axis: usize) -> Fallible<(Type, Bytes)> {
    let channels = filter.shape().and_then(|shape| usize::try_from(*shape.get(axis)?).ok());
    let channels = channels.ok_or_else(|| Diagnostic::new("it needs a bias, or a filter of known shape"))?;
    let element = match input.quantized().zip(filter.quantized()) {
        // A bias joins the sums of products, so it has their width and their scale.
        Some((input, filter)) => {
            let step = input.scales.first().map_or(1.0, |scale| f64::from_bits(scale.0));
            let scales = filter.scales.iter().map(|scale| ((step * f64::from_bits(scale.0)).to_bits(), 0)).collect();
            let bits = if input.bits > 8 { 64 } else { 32 };
            let axis = filter.axis.map(|_| 0);
            TypeKind::Quantized(Quantized { bits, signed: true, range: None, axis, scales, ..*input }).into()
        }
        None => input.element().clone(),
    };
    let width = element.bytes().unwrap_or_default() as usize;
    check_repeats(width, channels)?;
    Ok((Type::tensor(&[channels as i64], element), vec![0; width * channels].into()))
}

/// Strings as the file stores them: their count, an offset for each and one for the end, and then the characters.
fn encode_strings<'a>(strings: impl Iterator<Item = &'a Vec<u8>> + Clone) -> Bytes {
    let mut header = vec![strings.clone().count()];
    header.push(4 * (header[0] + 2));
    for string in strings.clone() {
        header.push(header[header.len() - 1] + string.len());
    }
    header.into_iter().flat_map(|word| (word as u32).to_le_bytes()).chain(strings.flatten().copied()).collect()
}

/// The table for `#tfl.sparsity_parameter<...>`.
pub fn sparse_layout(parameter: &Attribute) -> Option<Field> {
    let Attribute::Opaque(text) = parameter else { return None };
    let after = |text: &'_ str, key: &str| {
        Some(text.split_once(key)?.1.trim_start().strip_prefix('=')?.trim_start().to_owned())
    };
    let list = |text: &str, key| {
        let items = after(text, key)?.strip_prefix('[')?.split_once(']')?.0.replace(',', " ");
        Some(ints(&items.split_whitespace().map(|item| item.parse().ok()).collect::<Option<Vec<_>>>()?))
    };
    let describe = |text: &str| {
        let size = after(text, "dense_size")?.split(',').next()?.trim().parse().ok()?;
        let is_sparse = text.contains("SPARSE_CSR");
        let mut fields = vec![(dimension::FORMAT, int(is_sparse.into())), (dimension::DENSE_SIZE, int(size))];
        for (slot, key) in [(dimension::SEGMENTS_TYPE, "segments"), (dimension::INDICES_TYPE, "indices")] {
            // The union's first member is a table with one vector of 32-bit numbers.
            let member = Field::Table(vec![(0, list(text, key)?)]);
            if is_sparse {
                fields.extend([(slot, int(1)), (slot + 1, member)]);
            }
        }
        Some(fields)
    };
    Some(Field::Table(vec![
        (sparsity::TRAVERSAL_ORDER, list(text, "traversal_order")?),
        (sparsity::BLOCK_MAP, list(text, "block_map")?),
        (sparsity::DIMENSIONS, tables(text.split("format").skip(1).map(describe).collect::<Option<Vec<_>>>()?)),
    ]))
}
