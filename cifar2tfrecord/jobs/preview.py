"""Draw a contact sheet: a card for each class, with its name above its first examples."""

from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from math import ceil, sqrt
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ..core.block import Bytes
from ..core.errors import errors_about
from ..core.messages import printable

_PAPER, _INK, _FAINT, _BLANK = "#ffffff", "#1c2026", "#7a828e", "#eef0f3"
_MARGIN, _GAP, _TITLE, _TEXT = 24, 4, 26, 16
_FEW_CLASSES = 20

# Pillow's own font has no accents or other scripts. These come with Linux, macOS and Windows.
_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")


def draw_contact_sheet(names: list[str], examples: Mapping[int, list[Bytes]], path: Path) -> None:
    per_class, side = (6, 96) if len(names) <= _FEW_CLASSES else (4, 64)
    width, height = per_class * (side + _GAP) - _GAP, _TITLE + side
    step_x, step_y = width + _MARGIN, height + _MARGIN // 2
    columns = ceil(sqrt(len(names) * step_y / step_x) * 0.8)
    size = _MARGIN + columns * step_x, _MARGIN * 3 // 2 + ceil(len(names) / columns) * step_y
    sheet = Image.new("RGB", size, _PAPER)
    font = _font()
    for label, name in enumerate(names):
        card = Image.new("RGB", (width, height), _PAPER)
        _write_title(card, label, name, font)
        images = examples.get(label, [])
        for place in range(per_class):
            left = place * (side + _GAP)
            card.paste(_BLANK, (left, _TITLE, left + side, height))
            if place < len(images):
                enlarged = Image.fromarray(images[place]).resize(
                    (side, side), Image.Resampling.NEAREST
                )
                card.paste(enlarged, (left, _TITLE))
        row, column = divmod(label, columns)
        sheet.paste(card, (_MARGIN + column * step_x, _MARGIN + row * step_y))
    picture = BytesIO()
    sheet.save(picture, "PNG", compress_level=1)
    with errors_about(path):
        path.write_bytes(picture.getvalue())


def _write_title(
    card: Image.Image, label: int, name: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont
) -> None:
    draw = ImageDraw.Draw(card)
    draw.text((0, 2), str(label), _FAINT, font)
    if name != str(label):
        left = draw.textlength(f"{label}  ", font)
        title = printable(name)[:100]
        while left + draw.textlength(title, font) > card.width:
            title = title[:-2] + "…"
        draw.text((left, 2), title, _INK, font)


def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, _TEXT)
    return ImageFont.load_default(_TEXT)
