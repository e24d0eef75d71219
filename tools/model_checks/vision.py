"""Image classifiers against timm."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps

from model_checks.programs import Programs, folder_of
from model_checks.verdict import Verdict, compare_logits


def write_image(path: Path) -> Path:
    """Smooth blobs of colour under fine noise, so that scaling has both to get right."""
    generator = np.random.default_rng(0)
    blobs = Image.fromarray(generator.integers(0, 200, (9, 12, 3), dtype=np.uint8)).resize((613, 401))
    Image.fromarray(
        np.asarray(blobs) // 8 * 7 + generator.integers(0, 32, (401, 613, 3), dtype=np.uint8)
    ).save(path)
    return path


def check_classifier(programs: Programs, model: str, image: Path) -> Iterator[Verdict]:
    # Decoders of JPEG differ in their rounding, so both sides get the pixels that Pillow decodes.
    pixels = Image.open(image).convert("RGB")
    pixels.save(programs.scratch / "pixels.png", exif=pixels.getexif())
    pixels = ImageOps.exif_transpose(pixels)
    arrays = programs.classify(model, programs.scratch / "pixels.png").arrays

    network = timm.create_model(f"local-dir:{folder_of(model)}", pretrained=True).eval()
    settings = timm.data.resolve_model_data_config(network)
    expected = timm.data.create_transform(**settings)(pixels).numpy()
    levels = np.round(np.abs(arrays["input"][0] - expected) * 255 * np.reshape(settings["std"], (3, 1, 1)))
    yield Verdict(
        bool(levels.max() <= 2 and levels.mean() < 0.01),
        f"preprocessing: {np.mean(levels > 0):.3%} of values differ, by at most {levels.max():.0f} of 255",
    )
    with torch.inference_mode():
        yield compare_logits(arrays["logits"], network(torch.from_numpy(arrays["input"]))[0].numpy())
