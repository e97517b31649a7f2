"""Reading screenshots with Tesseract."""

import io
import os
import shutil
import subprocess

import pytest
from PIL import Image

needs_ocr = pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")


def picture_of(bench, result, step=0):
    return Image.open(bench.root / result.evidence_dir / result.steps[step].screenshot).convert("L")


def read(images):
    """The text of each. They go in as the pages of one file, since Tesseract is slow to start."""
    file = io.BytesIO()
    images[0].save(file, "TIFF", save_all=True, append_images=images[1:])
    done = subprocess.run(
        ["tesseract", "stdin", "stdout", "--psm", "6"],
        input=file.getvalue(),
        capture_output=True,
        check=True,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
    )
    texts = done.stdout.decode().split("\f")[: len(images)]
    assert len(texts) == len(images)
    return texts
