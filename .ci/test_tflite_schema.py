"""The reader's tables of ops and options, and the shape rules, against LiteRT's schema, converter and kernels."""

import re

import compare_models
import flatbuffers
import numpy as np
import pytest
import tfl_judge
from ai_edge_litert import schema_py_generated as schema
from conftest import opplace
from test_translate import export_by_litert, plain, read

# The dialect has these in the result's type or in a region, or drops them where they mean nothing.
NOT_ATTRIBUTES = re.compile(r".*(data_type|out_type|output_type|subgraph_index|_indices$|attributes_format)|pot_scale")
# Names pick these, so they do not come back as numbers.
ENUMERATIONS = re.compile(r"(padding|type|mode|combiner|algorithm|.*_(function|format|type|dtype|direction))$")


def members(enumeration):
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


def save(path, graph, codes, buffers=()):
    model = schema.ModelT(version=3, subgraphs=[graph], buffers=[schema.BufferT(), *buffers])
    model.operatorCodes = [schema.OperatorCodeT(min(code, 127), builtinCode=code) for code in codes]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())


def annotated(tmp_path, codes, operators):
    graph, tensor = schema.SubGraphT(), schema.TensorT()
    tensor.shape, graph.inputs, graph.outputs = [1], [0], [0]
    for operator in operators:
        operator.inputs, operator.outputs = [0], []
    graph.tensors, graph.operators = [tensor], operators
    save(tmp_path / "model.tflite", graph, codes)
    opplace("annotate", tmp_path / "model.tflite", "-c", "phone", "-o", tmp_path / "model.mlir")
    return [line for line in (tmp_path / "model.mlir").read_text().splitlines() if "per_device_costs" in line]


def test_every_builtin_op_has_its_name(tmp_path):
    with_bodies = {"CALL", "CALL_ONCE", "IF", "WHILE", "STABLEHLO_WHILE", "STABLEHLO_COMPOSITE"}
    ops = {code: name for code, name in members(schema.BuiltinOperator).items() if name not in with_bodies}
    lines = annotated(tmp_path, ops, [schema.OperatorT(opcodeIndex=index) for index in range(len(ops))])
    expected = [name.lower().replace("_", ".", 1) if "HLO" in name else f"tfl.{name.lower()}" for name in ops.values()]
    assert [re.search(r"\b(tfl|stablehlo)\.\w+", line)[0] for line in lines] == expected


def test_every_number_among_the_options_is_read_from_its_slot(tmp_path):
    operators, expected = [], []
    for union, field in [(schema.BuiltinOptions, "builtinOptions"), (schema.BuiltinOptions2, "builtinOptions2")]:
        for code, name in list(members(union).items())[1:]:
            options, wanted = getattr(schema, f"{name}T")(), []
            if hasattr(options, "bodySubgraphIndex") or hasattr(options, "updateComputationSubgraphIndex"):
                continue
            if hasattr(options, "comparatorSubgraphIndex"):
                continue
            for value, (key, default) in enumerate(vars(options).copy().items(), start=2):
                spelled = re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key)
                if default is None or NOT_ATTRIBUTES.match(spelled):
                    continue
                if ENUMERATIONS.match(spelled):
                    wanted += [] if spelled == "quantized_bias_type" else [f"{spelled} = "]
                    continue
                value = (not default) if isinstance(default, bool) else value
                setattr(options, key, value)
                wanted.append(f"{spelled} = {str(value).lower()}")
            operators.append(schema.OperatorT(**{f"{field}Type": code, field: options}))
            expected.append(wanted)
    lines = annotated(tmp_path, [schema.BuiltinOperator.RELU], operators)
    assert sum(map(len, expected)) > 100
    assert [part for line, wanted in zip(lines, expected, strict=True) for part in wanted if part not in line] == []


def ints(*values):
    return np.array(values, np.int32)


# The weights and biases of an LSTM with 3 inputs, 4 cells and 6 outputs. The kernel wants the same sizes each way.
GATES = [(4, 3)] * 4 + [(4, 6)] * 4 + [None] * 3 + [(4,)] * 4 + [(6, 4), None]
BOTH_LSTMS = [(5, 2, 3), *GATES * 2, *[[2, 6], [2, 4]] * 2, *[None] * 9]
BOTH_RNNS = [(2, 5, 3), (4, 3), (4, 4), (4,), [2, 4], (6, 3), (6, 6), (6,), [2, 6], None, None, None]
ONE = np.float32(1)
# An operand is a constant, the shape of an input as a tuple, or that of a variable as a list. Then come the results'
# types, and the options.
KERNEL_CASES = [
    ("RANGE", [np.float32(0.5), np.float32(2), np.float32(0.4)], "f", None),
    ("RANGE", [np.int32(9), np.int32(2), np.int32(-3)], "i", None),
    ("BITCAST", [(2, 3)], "B", None),
    ("BITCAST", [np.zeros((3, 4), np.uint8)], "f", None),
    ("BROADCAST_ARGS", [ints(2, 1, 3), ints(4, 1)], "i", None),
    ("MULTINOMIAL", [(2, 5), np.int32(7)], "i", schema.RandomOptionsT()),
    ("RFFT2D", [(3, 5, 6), ints(4, 8)], "F", None),
    ("SEGMENT_SUM", [(4, 3), ints(0, 0, 1, 2)], "f", None),
    ("UNSORTED_SEGMENT_MAX", [(2, 2, 3), ints([0, 1], [4, 0]), np.int32(6)], "f", None),
    ("HASHTABLE_LOOKUP", [ints(1, 2), ints(1, 2, 3), (3, 5)], "fB", None),
    ("NON_MAX_SUPPRESSION_V4", [(6, 4), (6,), np.int32(3), ONE, ONE], "ii", None),
    ("NON_MAX_SUPPRESSION_V5", [(6, 4), (6,), np.int32(3), ONE, ONE, ONE], "ifi", None),
    ("DILATE", [(3, 4), ints(2, 3), ONE], "f", None),
    ("SUM", [(), ints(0)], "f", schema.ReducerOptionsT()),
    ("SVDF", [(2, 3), (8, 3), (8, 5), (4,), [2, 40]], "f", schema.SVDFOptionsT(rank=2)),
    ("LSTM", [(2, 3), (2, 4), (16, 7), (16,), (2, 4)], "ffff", schema.LSTMOptionsT(4, kernelType=1)),
    ("BIDIRECTIONAL_SEQUENCE_RNN", BOTH_RNNS, "ff", schema.BidirectionalSequenceRNNOptionsT()),
    ("BIDIRECTIONAL_SEQUENCE_RNN", BOTH_RNNS, "f", schema.BidirectionalSequenceRNNOptionsT(mergeOutputs=True)),
    ("BIDIRECTIONAL_SEQUENCE_LSTM", BOTH_LSTMS, "ff", schema.BidirectionalSequenceLSTMOptionsT()),
]


@pytest.mark.parametrize(("name", "operands", "results", "options"), KERNEL_CASES, ids=[c[0] for c in KERNEL_CASES])
def test_inferred_shapes_are_those_that_the_kernel_gives(name, operands, results, options, tmp_path):
    graph, buffers = schema.SubGraphT(tensors=[], inputs=[]), []

    def add(dtype, **fields):
        element = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        graph.tensors.append(schema.TensorT(type=element, name=f"t{len(graph.tensors)}", **fields))
        return len(graph.tensors) - 1

    def operand(given):
        if given is None:
            return -1
        if isinstance(given, tuple | list):
            index = add("f", shape=list(given), hasRank=True, isVariable=isinstance(given, list))
            graph.inputs += [index] * isinstance(given, tuple)
            return index
        buffers.append(schema.BufferT(data=np.frombuffer(given.tobytes(), np.uint8)))
        return add(given.dtype, shape=list(given.shape), hasRank=True, buffer=len(buffers))

    inputs, graph.outputs = list(map(operand, operands)), list(map(add, results))
    member = getattr(schema.BuiltinOptions, type(options).__name__[:-1], 0)
    graph.operators = [schema.OperatorT(0, inputs, graph.outputs, member, options)]
    save(tmp_path / "model.tflite", graph, [getattr(schema.BuiltinOperator, name)], buffers)
    opplace("annotate", tmp_path / "model.tflite", "-c", "phone", "-o", tmp_path / "model.mlir")
    returned = re.search(r"return .* : (.*)", (tmp_path / "model.mlir").read_text())[1]
    expected = [
        "".join(f"{size}x" for size in each.shape) for each in compare_models.run(str(tmp_path / "model.tflite"))
    ]
    assert re.findall(r"tensor<([\dx*?]*)", returned) == expected


def program(op, operands, result):
    types = [f"tensor<{each}>" if each != "none" else each for each in operands.split()]
    arguments = ", ".join(f"%{index}: {ty}" for index, ty in enumerate(types) if ty != "none")
    absent = [f'%{index} = "tfl.no_value"() {{value}} : () -> none' for index, ty in enumerate(types) if ty == "none"]
    kind, rest = op.split(" ", 1)
    names = ", ".join(f"%{index}" for index in range(len(types)))
    results = [f"tensor<{each}>" for each in result.split()]
    return f"""func.func @main({arguments}) -> {results[0]} {{ {" ".join(absent)}
      %r:{len(results)} = "{kind}"({names}) {rest} : ({", ".join(types)}) -> ({", ".join(results)})
      return %r#0 : {results[0]} }}"""


SUM = """({ ^bb0(%a: tensor<f32>, %b: tensor<f32>): %c = stablehlo.add %a, %b : tensor<f32>
  stablehlo.return %c : tensor<f32> })"""
STABLEHLO_CASES = [
    (
        """dot_general {dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [0],
        rhs_batching_dimensions = [1], lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [0]>,
        precision_config = [#stablehlo<precision HIGH>, #stablehlo<precision HIGHEST>]}""",
        "2x3x4xf32 4x2x5xf32",
        "2x3x5xf32",
    ),
    (
        """convolution {dimension_numbers = #stablehlo.conv<[b, f, 1, 0]x[0, 1, o, i]->[f, 0, 1, b]>,
        padding = dense<[[1, 1], [2, 0]]> : tensor<2x2xi64>, feature_group_count = 4, batch_group_count = 1}""",
        "1x4x8x8xf32 3x3x4x1xf32",
        "4x8x8x1xf32",
    ),
    (
        """gather {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
        start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 4>}""",
        "5x4xf32 3x1xi32",
        "3x4xf32",
    ),
    (
        f"""scatter {SUM} {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
        inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}""",
        "5x4xf32 3x1xi32 3x4xf32",
        "5x4xf32",
    ),
    (
        f"""reduce_window {SUM} {{window_dimensions = array<i64: 2, 2>,
        padding = dense<[[1, 0], [0, 0]]> : tensor<2x2xi64>}}""",
        "5x4xf32 f32",
        "5x3xf32",
    ),
    ("compare {comparison_direction = #stablehlo<comparison_direction LT>}", "5xf32 5xf32", "5xi1"),
    ("rng_bit_generator {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}", "2xui64", "2xui64 4xui32"),
]


@pytest.mark.parametrize("case", STABLEHLO_CASES, ids=lambda case: case[0].split()[0])
def test_stablehlo_options_are_valid_attributes_and_are_written_as_litert_writes_them(case, tmp_path):
    def options(path):
        return plain(read(path).subgraphs[0].operators[0].builtinOptions2)

    original, text, written = tmp_path / "original.tflite", tmp_path / "model.mlir", tmp_path / "written.tflite"
    export_by_litert(program(f"stablehlo.{case[0]}", *case[1:]), original)
    opplace("translate", original, "-device-specs=CPU", "-output-mlir", "-o", text)
    with tfl_judge.context() as context:
        tfl_judge.load(text.read_text(), context)
    for source in ([original], [text, "-input-mlir"]):
        opplace("translate", *source, "-device-specs=CPU", "-o", written)
        assert options(written) == options(original)


def translated(tmp_path, *case):
    path = tmp_path / "model.tflite"
    opplace("translate", "-input-mlir", "-device-specs=CPU", "-o", path, text=program(*case))
    return path


def test_a_basic_lstm_runs_with_the_dialects_defaults(tmp_path):
    operands, results = "2x3xf32 2x4xf32 16x7xf32 16xf32 2x4xf32", "2x4xf32 2x4xf32 2x7xf32 2x16xf32"
    assert np.any(compare_models.run(str(translated(tmp_path, "tfl.basic_lstm {}", operands, results)))[0])


WINDOW = """padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32, dilation_h_factor = 1 : i32,
  dilation_w_factor = 1 : i32, fused_activation_function = "NONE\""""
CONVOLUTIONS = [
    (f"tfl.conv_2d {{{WINDOW}}}", "2x1x1x2", 0),
    (f"tfl.depthwise_conv_2d {{{WINDOW}, depth_multiplier = 1 : i32}}", "1x1x1x2", 3),
]
# The elements of the input, of the filter and of the result.
ELEMENTS = {
    "float": ["f32"] * 3,
    "uint8": [f"!quant.uniform<u8:f32,{scale}:128>" for scale in (0.5, 0.25, 16.0)],
    "int8": ["!quant.uniform<i8:f32,0.5>", "!quant.uniform<i8:f32:AXIS,{0.25,0.125}>", "!quant.uniform<i8:f32,16.0>"],
    "int16": ["!quant.uniform<i16:f32,0.5>", "!quant.uniform<i8:f32,0.25>", "!quant.uniform<i16:f32,32.0>"],
}


@pytest.mark.parametrize("elements", ELEMENTS)
@pytest.mark.parametrize(("op", "shape", "axis"), CONVOLUTIONS, ids=["plain", "depthwise"])
def test_a_convolution_without_a_bias_runs_and_adds_nothing(op, shape, axis, elements, tmp_path):
    image, weights, result = (each.replace("AXIS", str(axis)) for each in ELEMENTS[elements])
    path = translated(tmp_path, op, f"1x4x4x2x{image} {shape}x{weights} none", f"1x4x4x2x{result}")
    assert np.any(compare_models.run(str(path))[0])
    model = read(path)
    bias = model.subgraphs[0].tensors[model.subgraphs[0].operators[0].inputs[2]]
    assert list(bias.shape) == [2] and not np.any(model.buffers[bias.buffer].data)
