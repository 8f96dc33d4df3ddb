"""DINOv2 on onnxruntime."""

import os
import threading
from typing import Any
from weakref import WeakSet

import numpy as np

from dpm._support.tasks import run_tasks
from dpm._support.threads import n_threads
from dpm.features.networks._architecture import Architecture
from dpm.features.networks._checkpoint import Checkpoint
from dpm.features.networks._graph_cache import Built, cached
from dpm.features.networks._pixels import Scaling, pattern
from dpm.features.networks._pooling import join, taps

# Part of the cache's key: raise it with any change to the graph.
_GRAPH_VERSION = 1


class OnnxNetwork:
    """Embeds one image a call, because int8 takes its scales from all that a call is given."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        net: Architecture,
        scaling: Scaling,
        size: int,
        pooling: str,
        precision: str,
    ) -> None:
        if size < net.patch:
            raise ValueError(f"its patches of {net.patch} pixels are larger than image_size.")
        self.precision = precision
        self._net, self._scaling, self._size = net, scaling, size
        self._taps = taps(pooling, net.depth)
        recipe = (_GRAPH_VERSION, net, scaling, size, self._taps, precision)
        graph, self.fingerprint = cached(
            checkpoint.weights, recipe, lambda: self._build(checkpoint)
        )
        self._sessions = _Sessions(graph)

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        """Unit rows for images × size × size × 3 bytes."""
        return join(np.stack(list(run_tasks(self._tokens, pixels))), self._taps)

    def _tokens(self, image: np.ndarray) -> np.ndarray:
        return self._sessions.run(self._patches(image))

    def _patches(self, image: np.ndarray) -> np.ndarray:
        patch = self._net.patch
        side = self._size // patch
        grid = self._scaling.apply(image[: side * patch, : side * patch])
        return grid.reshape(side, patch, side, patch, 3).swapaxes(1, 2).reshape(side * side, -1)

    def _build(self, checkpoint: Checkpoint) -> Built:
        # Importing onnx is slow, and a start from the cache has no need of it.
        from dpm.features.networks._dinov2 import Weights, build_graph

        net, weights, size = self._net, Weights(checkpoint), self._size
        # The fingerprint stands for the weights alone, whatever the precision and pooling.
        output = taps("output", net.depth)
        exact = _Sessions(build_graph(net, weights, size, output, "float32").to_bytes())
        fingerprint = join(exact.run(self._patches(pattern(size)[0]))[None], output)[0]
        del exact
        return Built(
            build_graph(net, weights, size, self._taps, self.precision).to_bytes(), fingerprint
        )


class _Sessions:
    """A session's number of threads is fixed, so a graph has one for each number that is asked."""

    def __init__(self, graph: bytes) -> None:
        self._graph = graph
        self._by_threads: dict[int, Any] = {}
        self._lock = threading.Lock()
        _all_sessions.add(self)

    def run(self, patches: np.ndarray) -> np.ndarray:
        threads = n_threads()
        with self._lock:
            if (session := self._by_threads.get(threads)) is None:
                session = self._by_threads[threads] = _open_session(self._graph, threads)
        return session.run(None, {"input": patches})[0]

    def stop_threads(self) -> None:
        with self._lock:
            self._by_threads = {n: s for n, s in self._by_threads.items() if n == 1}


def _open_session(graph: bytes, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The graph is written in fused operations, and so is the same under every onnxruntime.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _stop_all_threads() -> None:
    """A forked child would wait for threads that it does not have."""
    for sessions in list(_all_sessions):
        sessions.stop_threads()


_all_sessions: WeakSet[_Sessions] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_stop_all_threads)
