"""What `translate` and the rewrites write computes in LiteRT what the original does, and keeps all else."""

import re
import zipfile

import compare_models
import flatbuffers
import numpy as np
import pytest
import tfl_judge
from ai_edge_litert import schema_py_generated as schema
from conftest import MODELS, ROOT, RUNNABLE, every_model, opplace
from litert_converter.mlir._mlir_libs import converter_api_ext

# Rewritten float ops may add in another order.
FLOAT_TOLERANCE = 1e-4
# In steps of the output's scale, for a quantized model that the GPU runs in floats. Integer kernels round their
# multipliers, and a step's difference in one layer grows through the next.
FLOAT_VIEW_TOLERANCE = {"mobilenet_v2_int8_ptq": 12, "mobilenet_v2_uint8": 4, "resnet8_int8": 2}


def read(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def assert_same_outputs(original, written, tolerance):
    for a, b in zip(compare_models.run(str(original)), compare_models.run(str(written)), strict=True):
        np.testing.assert_allclose(b, a, rtol=0, atol=tolerance, strict=True)


def export_by_litert(text, path):
    with tfl_judge.context() as context:
        path.write_bytes(converter_api_ext.export_flatbuffer_to_bytes(tfl_judge.load(text, context).operation))


def widen_dynamic_inputs(path):
    """The default for a dynamic size is 1, which would hide a mistaken axis."""
    model, builder = read(path), flatbuffers.Builder()
    for tensor in (model.subgraphs[0].tensors[index] for index in model.subgraphs[0].inputs):
        if tensor.shapeSignature is not None:
            tensor.shape = [5 if size < 0 else size for size in tensor.shapeSignature]
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


def rewrite_cases():
    for path in sorted((ROOT / "tests/mlir/rewrites").glob("*.mlir")):
        for chunk in tfl_judge.chunks(str(path)):
            name = re.search(r"func @(\w+)", chunk)[1]
            if not name.startswith("keeps_"):
                yield pytest.param(path.stem, chunk.replace(f"@{name}(", "@main("), id=f"{path.stem}:{name}")


@pytest.mark.parametrize(("rewrite", "text"), list(rewrite_cases()))
def test_rewrite_computes_the_same(rewrite, text, tmp_path):
    original, written = tmp_path / "original.tflite", tmp_path / "written.tflite"
    # LiteRT cannot run a float convolution without a bias, which by the op's definition is one of zeros.
    zeros = text.replace('"tfl.no_value"() <{value}> : () -> none', "arith.constant dense<0.0> : tensor<3xf32>")
    export_by_litert(zeros.replace(", none)", ", tensor<3xf32>)") if rewrite == "conv-with-bias" else text, original)
    rewritten = opplace("opt", "-tfl-device-transform-gpu", "--set", f"devices.GPU.rewrites=[{rewrite}]", text=text)
    assert rewritten.stdout != opplace("opt", "-canonicalize", text=text).stdout
    opplace("translate", "-input-mlir", "-device-specs=CPU", "-o", written, text=rewritten.stdout)
    widen_dynamic_inputs(original)
    widen_dynamic_inputs(written)
    # A quantized mean is rounded differently, or twice.
    rounds = rewrite.startswith("mean") and "!quant" in text
    assert_same_outputs(original, written, 1 if rounds else 1e-6)


@pytest.mark.parametrize("model", RUNNABLE, ids=lambda path: path.stem)
@pytest.mark.parametrize("devices", ["CPU", "GPU", "NNAPI", "GPU,NNAPI"])
def test_translated_model_computes_the_same(model, devices, tmp_path):
    written = tmp_path / "written.tflite"
    opplace("translate", model, f"-device-specs={devices}", "-o", written)
    tolerance = FLOAT_VIEW_TOLERANCE.get(model.stem, FLOAT_TOLERANCE) if "GPU" in devices else FLOAT_TOLERANCE
    assert_same_outputs(model, written, 0 if devices == "CPU" else tolerance)


@pytest.mark.parametrize("model", RUNNABLE, ids=lambda path: path.stem)
def test_model_computes_the_same_after_a_trip_through_text(model, tmp_path):
    text, written = tmp_path / "model.mlir", tmp_path / "written.tflite"
    opplace("translate", model, "-device-specs=CPU", "-output-mlir", "-o", text)
    opplace("translate", text, "-device-specs=CPU", "-input-mlir", "-o", written)
    assert_same_outputs(model, written, 0)
    assert signatures(read(written)) == signatures(read(model))


def plain(value):
    """A table of the schema as nested lists, so that it can be compared."""
    if hasattr(value, "Pack"):
        return [(key, plain(field)) for key, field in vars(value).items() if plain(field) not in (None, [], b"")]
    return (
        value.tolist()
        if isinstance(value, np.ndarray)
        else list(map(plain, value))
        if isinstance(value, list)
        else value
    )


def buffer(model, index):
    return b"" if model.buffers[index].data is None else bytes(model.buffers[index].data)


def tensors(model, graph, indices):
    def describe(tensor):
        return [field for field in plain(tensor) if field[0] != "buffer"], buffer(model, tensor.buffer)

    return [describe(graph.tensors[index]) for index in ([] if indices is None else indices) if index >= 0]


def signatures(model):
    def ends(signature, maps):
        graph = model.subgraphs[signature.subgraphIndex]
        return sorted((each.name, graph.tensors[each.tensorIndex].name) for each in maps or [])

    return sorted(
        (each.signatureKey, ends(each, each.inputs), ends(each, each.outputs)) for each in model.signatureDefs or []
    )


def operators(model, graph):
    def describe(op):
        code = model.operatorCodes[op.opcodeIndex]
        options = [plain(each) for each in (op.builtinOptions, op.builtinOptions2, op.customOptions)]
        # A reshape that has its shape as an option gets it as an input too.
        inputs = op.inputs[:1] if isinstance(op.builtinOptions, schema.ReshapeOptionsT) else op.inputs
        ends = [tensors(model, graph, each) for each in (inputs, op.outputs, op.intermediates)]
        return [max(code.builtinCode, code.deprecatedBuiltinCode), code.customCode, code.version, options, ends]

    return {graph.tensors[op.outputs[0]].name: describe(op) for op in graph.operators if plain(op.outputs)}


@every_model
def test_translated_model_keeps_options_quantization_signatures_and_metadata(model, tmp_path):
    written = tmp_path / "written.tflite"
    # Where quantized ops are free, none is turned into a float one.
    opplace(
        "translate",
        model,
        "-device-specs=CPU",
        "--set",
        "devices.CPU.ops=[{match: '*', cost: 'if(inference_type == FLOAT, 1e9, 0)'}]",
        "-o",
        written,
    )
    old, new = read(model), read(written)
    assert (new.description, signatures(new)) == (old.description, signatures(old))
    assert [(each.name, buffer(new, each.buffer)) for each in new.metadata or []] == [
        (each.name, buffer(old, each.buffer)) for each in old.metadata or []
    ]
    for before, after in zip(old.subgraphs, new.subgraphs, strict=True):
        assert after.name == before.name
        for ends in ("inputs", "outputs"):
            assert tensors(new, after, getattr(after, ends)) == tensors(old, before, getattr(before, ends))
        kept, source = operators(new, after), operators(old, before)
        # Tidying may merge or drop ops, which changes what their readers read.
        assert {name: op[:4] for name, op in kept.items()} == {name: source[name][:4] for name in kept}
        if len(kept) == len(source):
            assert kept == source


def test_packed_files_are_kept(tmp_path):
    model, written = tmp_path / "model.tflite", tmp_path / "written.tflite"
    model.write_bytes((MODELS / "resnet8_int8.tflite").read_bytes())
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    opplace("translate", model, "-device-specs=GPU", "-o", written)
    assert zipfile.ZipFile(written).read("labels.txt") == b"cat\ndog\n"


def test_runtime_metadata_describes_the_written_operators(tmp_path):
    def tables(table, slot):
        at = table.Offset(4 + 2 * slot)
        positions = [table.Vector(at) + 4 * index for index in range(table.VectorLen(at))]
        return [flatbuffers.table.Table(data, table.Indirect(position)) for position in positions]

    written, types = tmp_path / "written.tflite", flatbuffers.number_types
    opplace(
        "translate", MODELS / "conformer_f32.tflite", "-device-specs=GPU", "-export-runtime-metadata", "-o", written
    )
    data, model = written.with_suffix(".rtmeta").read_bytes(), read(written)
    root = flatbuffers.table.Table(data, int.from_bytes(data[:4], "little"))
    hardware = flatbuffers.table.Table(data, root.Indirect(root.Pos + root.Offset(4)))
    listed = hardware.Offset(4)
    names = [hardware.String(hardware.Vector(listed) + 4 * index) for index in range(hardware.VectorLen(listed))]
    records, seen = tables(tables(root, 1)[0], 0), set()
    assert [record.GetSlot(4, 0, types.Int32Flags) for record in records] == list(
        range(len(model.subgraphs[0].operators))
    )
    for record, op in zip(records, model.subgraphs[0].operators, strict=True):
        costs = dict(zip(names, record.GetVectorAsNumpy(types.Float32Flags, record.Offset(8)), strict=True))
        device = names[record.GetSlot(6, 0, types.Uint8Flags)]
        assert costs[device] >= 0
        seen.add((model.operatorCodes[op.opcodeIndex].builtinCode, device, bool(costs[b"GPU"] < 0)))
    assert {
        (schema.BuiltinOperator.BATCH_MATMUL, b"CPU", True),
        (schema.BuiltinOperator.CONV_2D, b"GPU", False),
    } <= seen
