"""Chooses what runs a checkpoint, and keeps the networks that are in use."""

import os
import threading
from functools import lru_cache
from typing import NamedTuple

from dpm.features.networks._architecture import plain_dinov2
from dpm.features.networks._checkpoint import loading, open_checkpoint
from dpm.features.networks._onnx_network import OnnxNetwork
from dpm.features.networks._pixels import read_scaling
from dpm.features.networks._torch_network import TorchNetwork

# Tasks that start together would each load the network.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Request(NamedTuple):
    name: str
    revision: str | None
    size: int
    pooling: str
    precision: str
    device: str | None
    heed_switches: bool


class Loaded(NamedTuple):
    network: OnnxNetwork | TorchNetwork
    commit: str | None


def load(request: Request) -> Loaded:
    with _lock:
        return _load(request)


@lru_cache(maxsize=3)
def _load(request: Request) -> Loaded:
    checkpoint = open_checkpoint(request.name, request.revision)
    with loading(request.name):
        scaling = read_scaling(checkpoint.preprocessor, heed_switches=request.heed_switches)
        net = plain_dinov2(checkpoint.config)
        if net and request.device in (None, "cpu"):
            precision = "int8" if request.precision == "auto" else request.precision
            network = OnnxNetwork(
                checkpoint, net, scaling, request.size, request.pooling, precision
            )
            return Loaded(network, checkpoint.commit)
    return Loaded(
        TorchNetwork(checkpoint, scaling, request.size, request.pooling, request.device),
        checkpoint.commit,
    )
