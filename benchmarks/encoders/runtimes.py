"""The matrix products of one BERT-base layer in each maintained runtime, and in our kernel.

The int8 runtimes get activations that are quantised already, which flatters them. The error is
against the true product of full-range 8-bit operands: without VNNI, x86 adds pairs of
byte products in 16 bits, where they saturate. CTranslate2 offers no single product and no inner
layers, so benchmarks.encoders.speed times it as a whole model.
"""

from functools import partial

import numpy as np
import onnxruntime
import openvino
import torch
from onnx import TensorProto, helper, numpy_helper

from benchmarks.common import best_of, hardware, markdown_table
from textmetrics._native import encoder as native
from textmetrics.core.threads import resolve_threads

TOKENS = 1024
SHAPES = [(768, 2304), (768, 768), (768, 3072), (3072, 768)]
THREADS = resolve_threads(None)


def onnx_product(weight):
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [TOKENS, len(weight)])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
        [numpy_helper.from_array(weight, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return model.SerializeToString()


def torch_float32(x, weight):
    left, right = torch.tensor(x).float(), torch.tensor(weight).float()
    out = torch.empty(len(x), weight.shape[1])
    return lambda: torch.mm(left, right, out=out).numpy()


def onednn(x, weight):
    left, ones = torch.tensor(x), torch.ones(weight.shape[1])
    zeros = torch.zeros(weight.shape[1], dtype=torch.int64)
    packed = torch.ops.onednn.qlinear_prepack(torch.tensor(weight.T.copy()), list(x.shape))
    return lambda: torch.ops.onednn.qlinear_pointwise(
        left, 1.0, 0, packed, ones, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    ).numpy()


def onnx_runtime(x, weight):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(onnx_product(weight), settings)
    return lambda: session.run(None, {"x": x})[0]


def open_vino(x, weight):
    ops = openvino.opset13
    left = ops.parameter(x.shape, np.uint8)
    # The quantise-dequantise pattern that OpenVINO turns into an integer product.
    low, high = np.float32(0), np.float32(255)
    activations = ops.fake_quantize(ops.convert(left, np.float32), low, high, low, high, 256)
    right = ops.multiply(ops.convert(ops.constant(weight), np.float32), np.float32(0.5))
    model = openvino.Model([ops.matmul(activations, right, False, False)], [left])
    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": THREADS})
    request = compiled.create_infer_request()
    return lambda: request.infer([x], share_inputs=True, share_outputs=True)[0]


def ours(int8, x, weight):
    left = x.astype(np.float32)
    linear = native.Linear(weight.T, np.zeros(weight.shape[1]), int8)
    return lambda: linear.apply(left, THREADS)


def main():
    torch.set_num_threads(THREADS)
    rng = np.random.default_rng(0)
    runtimes = {
        "PyTorch float32": (torch_float32, 1),
        "oneDNN int8, through PyTorch": (onednn, 1),
        "ONNX Runtime int8": (onnx_runtime, 1),
        "OpenVINO int8": (open_vino, 0.5),
        "ours, float32": (partial(ours, False), 1),
        "ours, int8, with its own rounding of both operands": (partial(ours, True), 1),
    }
    rows = []
    for name, (prepare, scale) in runtimes.items():
        seconds, error = 0.0, 0.0
        for inner, outer in SHAPES:
            x = rng.integers(0, 256, (TOKENS, inner), np.uint8)
            weight = rng.integers(-127, 128, (inner, outer), np.int8)
            took, result = best_of(prepare(x, weight), repeats=8)
            truth = scale * (x[:8].astype(np.float64) @ weight)
            seconds += took
            error = max(error, np.abs(result[:8] - truth).max() / np.abs(truth).max())
        operations = 2 * TOKENS * sum(inner * outer for inner, outer in SHAPES)
        rows.append([name, f"{operations / seconds / 1e9:.0f}", f"{error:.1e}"])
    print(hardware())
    print(markdown_table(["Runtime", "GOP/s", "Largest error"], rows))


if __name__ == "__main__":
    main()
