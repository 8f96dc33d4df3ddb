"""Networks on PyTorch: every architecture but DINOv2, and DINOv2 on a GPU."""

import numpy as np

from dpm._support.optional import require
from dpm.features.networks._checkpoint import Checkpoint, loading
from dpm.features.networks._pixels import Scaling, pattern
from dpm.features.networks._pooling import join, taps, unit


class TorchNetwork:
    precision = "float32"

    def __init__(
        self, checkpoint: Checkpoint, scaling: Scaling, size: int, pooling: str, device: str | None
    ) -> None:
        torch, transformers = require("torch", "pretrained"), require("transformers", "pretrained")
        with loading(checkpoint.name):
            module, report = transformers.AutoModel.from_pretrained(
                checkpoint.folder,
                trust_remote_code=False,
                use_safetensors=True,
                output_loading_info=True,
            )
        if any(key.startswith("pooler.") for key in report["missing_keys"]):
            module.pooler = None  # Classification checkpoints lack it, and it would be random.
        try:
            self._module = (
                module.float().eval().to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
            )
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"Cannot use the device {device!r}: {error}") from error
        self._scaling, self._pooling = scaling, "output"
        self.fingerprint = self.embed(pattern(size))[0]
        self._pooling = pooling

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        torch, module = require("torch", "pretrained"), self._module
        batch = torch.from_numpy(self._scaling.apply(pixels).transpose(0, 3, 1, 2).copy()).to(
            module.device
        )
        with torch.inference_mode():
            if self._pooling == "layers":
                layers = module(pixel_values=batch, output_hidden_states=True).hidden_states
                read = taps("layers", len(layers) - 1)
                tokens = [
                    module.layernorm(
                        layers[t.layer][:, slice(1) if t.token == "class" else slice(1, None)]
                    ).mean(1)
                    for t in read
                ]
                return join(torch.stack(tokens, 1).cpu().numpy(), read)
            output = module(pixel_values=batch)
        pooled = getattr(output, "pooler_output", None)
        if pooled is None:
            pooled = output.last_hidden_state[:, 0]
        return unit(pooled.flatten(1).cpu().numpy())
