"""A DINOv2 checkpoint small enough for any test, written without PyTorch."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, DEPTH, PATCH, SIDE = 32, 6, 7, 5
CONFIG = {
    "model_type": "dinov2",
    "hidden_size": WIDTH,
    "num_hidden_layers": DEPTH,
    "num_attention_heads": 2,
    "patch_size": PATCH,
    "image_size": PATCH * SIDE,
}
PREPROCESSOR = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4]}


def dinov2_tensors(seed=0):
    """Every tensor is random, so that leaving out any one of them would show."""
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + SIDE * SIDE, WIDTH),
        "embeddings.patch_embeddings.projection.weight": (WIDTH, 3, PATCH, PATCH),
        "embeddings.patch_embeddings.projection.bias": (WIDTH,),
        "layernorm.weight": (WIDTH,),
        "layernorm.bias": (WIDTH,),
    }
    parts = {f"attention.attention.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")}
    parts |= {"attention.output.dense": (WIDTH, WIDTH), "norm1": (WIDTH,), "norm2": (WIDTH,)}
    parts |= {"mlp.fc1": (4 * WIDTH, WIDTH), "mlp.fc2": (WIDTH, 4 * WIDTH)}
    for layer in (f"encoder.layer.{index}" for index in range(DEPTH)):
        for part, shape in parts.items():
            shapes |= {f"{layer}.{part}.weight": shape, f"{layer}.{part}.bias": shape[:1]}
        shapes |= {f"{layer}.layer_scale{number}.lambda1": (WIDTH,) for number in (1, 2)}
    rng = np.random.default_rng(seed)
    return {
        key: np.float32(
            rng.normal(key.endswith(("weight", "lambda1")) and len(shape) == 1, 0.15, shape)
        )
        for key, shape in shapes.items()
    }


def write_dinov2(folder, tensors=None, *, config=(), preprocessor=()):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors or dinov2_tensors(), folder / "model.safetensors")
    write_json(folder / "config.json", CONFIG | dict(config))
    write_json(folder / "preprocessor_config.json", PREPROCESSOR | dict(preprocessor))
    return folder


def write_json(path, settings):
    path.write_text(json.dumps(settings))


def change_json(path, **changes):
    write_json(path, json.loads(path.read_text()) | changes)


def noise_photos(count, size=28):
    return list(np.random.default_rng(0).integers(0, 256, (count, size, size, 3), np.uint8))
