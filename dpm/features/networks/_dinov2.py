"""DINOv2 (Oquab et al. 2024) as an ONNX graph, built from the publisher's weights.

An image's patches are projected to tokens, a class token goes in front, and each gets its
position's vector. Every layer then computes

    x += scale1 * attention(norm1(x))
    x += scale2 * fc2(gelu(fc1(norm2(x))))

The graph takes one image, as a matrix of patches × pixels, and gives one row for each tap.
"""

import numpy as np
from safetensors import safe_open

from dpm.features.networks._architecture import Architecture
from dpm.features.networks._checkpoint import Checkpoint
from dpm.features.networks._graph import Graph
from dpm.features.networks._pooling import Tap


class Weights:
    """A checkpoint's tensors in float32, each checked as it is taken."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._tensors = {}
        for path in checkpoint.weights:
            with safe_open(path, "numpy") as file:
                for key in file.keys():  # noqa: SIM118 (it cannot be iterated)
                    # A checkpoint with a classifier on top keeps the network under this prefix.
                    self._tensors[key.removeprefix("dinov2.")] = file.get_tensor(key)

    def take(self, key: str, *shape: int) -> np.ndarray:
        if key not in self._tensors:
            raise ValueError(f"the weights lack {key}, and the network cannot run without it.")
        tensor = self._tensors[key].astype(np.float32, copy=False)
        if tensor.shape != shape:
            raise ValueError(
                f"{key} has the shape {tensor.shape}, but the config asks for {shape}."
            )
        if not np.isfinite(tensor).all():
            raise ValueError(f"{key} holds numbers that are not finite.")
        return tensor

    def linear(
        self, key: str, inputs: int, outputs: int, *, bias: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and offset of ``x @ matrix + offset``."""
        offset = self.take(f"{key}.bias", outputs) if bias else np.zeros(outputs, np.float32)
        return self.take(f"{key}.weight", outputs, inputs).T, offset

    def norm(self, key: str, width: int) -> tuple[np.ndarray, np.ndarray]:
        return self.take(f"{key}.weight", width), self.take(f"{key}.bias", width)


def build_graph(
    net: Architecture, weights: Weights, size: int, taps: list[Tap], precision: str
) -> Graph:
    """The network for images of `size` × `size` pixels."""
    side = size // net.patch
    graph = Graph((side * side, 3 * net.patch**2), (len(taps), net.width), precision)
    layers = [_embed(graph, net, weights, side)]
    for index in range(net.depth):
        key = f"encoder.layer.{index}"
        x = layers[-1]
        x = graph.op("Add", x, _attention(graph, net, weights, key, x))
        layers.append(graph.op("Add", x, _perceptron(graph, net, weights, key, x)))

    rows = []
    for tap in taps:
        tokens = graph.rows(
            layers[tap.layer], *((0, 1) if tap.token == "class" else (1, side * side + 1))
        )
        tokens = graph.op(
            "LayerNormalization", tokens, *weights.norm("layernorm", net.width), epsilon=net.epsilon
        )
        rows.append(graph.op("ReduceMean", tokens, axes=[0]))
    graph.finish(graph.op("Concat", *rows, axis=0))
    return graph


def _embed(graph: Graph, net: Architecture, weights: Weights, side: int) -> str:
    key = "embeddings.patch_embeddings.projection"
    kernel = weights.take(f"{key}.weight", net.width, 3, net.patch, net.patch)
    offset = weights.take(f"{key}.bias", net.width)
    class_token = weights.take("embeddings.cls_token", 1, 1, net.width)[0]
    table = weights.take("embeddings.position_embeddings", 1, net.side**2 + 1, net.width)[0]
    resampling = _bicubic(net.side, side)
    positions = table[1:].reshape(net.side, net.side, net.width)
    positions = np.einsum("iy,yxc->ixc", resampling, positions)
    positions = np.einsum("jx,ixc->ijc", resampling, positions).reshape(-1, net.width)

    patches = graph.op("MatMul", graph.input, kernel.transpose(2, 3, 1, 0).reshape(-1, net.width))
    patches = graph.op("Add", patches, (positions + offset).astype(np.float32))
    return graph.op("Concat", class_token + table[:1], patches, axis=0)


def _bicubic(old: int, new: int) -> np.ndarray:
    """The new × old matrix that resamples as PyTorch does: Keys's kernel with a = -0.75."""
    a = -0.75
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    sources = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(sources - centres)
    kernel = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], sources.clip(0, old - 1)), kernel)
    return matrix


def _attention(graph: Graph, net: Architecture, weights: Weights, key: str, x: str) -> str:
    x = graph.op(
        "LayerNormalization", x, *weights.norm(f"{key}.norm1", net.width), epsilon=net.epsilon
    )
    parts = [
        weights.linear(f"{key}.attention.attention.{part}", net.width, net.width, bias=net.qkv_bias)
        for part in ("query", "key", "value")
    ]
    head = net.width // net.heads
    q, k, v = (
        graph.op(
            "Transpose",
            graph.op("Reshape", graph.linear(x, *part), np.array([-1, net.heads, head])),
            perm=perm,
        )
        for part, perm in zip(parts, ([1, 0, 2], [1, 0, 2], [1, 0, 2]), strict=True)
    )
    scores = graph.op("com.microsoft.FusedMatMul", q, k, transB=1, alpha=head**-0.5)
    x = graph.op("MatMul", graph.op("Softmax", scores), v)
    x = graph.op("Reshape", graph.op("Transpose", x, perm=[1, 0, 2]), np.array([-1, net.width]))
    matrix, offset = weights.linear(f"{key}.attention.output.dense", net.width, net.width)
    scale = weights.take(f"{key}.layer_scale1.lambda1", net.width)
    return graph.linear(x, matrix * scale, offset * scale)


def _perceptron(graph: Graph, net: Architecture, weights: Weights, key: str, x: str) -> str:
    x = graph.op(
        "LayerNormalization", x, *weights.norm(f"{key}.norm2", net.width), epsilon=net.epsilon
    )
    x = graph.linear(x, *weights.linear(f"{key}.mlp.fc1", net.width, net.hidden))
    x = graph.op("com.microsoft.Gelu", x)
    matrix, offset = weights.linear(f"{key}.mlp.fc2", net.hidden, net.width)
    scale = weights.take(f"{key}.layer_scale2.lambda1", net.width)
    return graph.linear(x, matrix * scale, offset * scale)
