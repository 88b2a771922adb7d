"""The pages of the manual, and the examples in them."""

import re

from samples import ROOT

PAGES = {
    path.name: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def sections(page, level):
    """The text under each heading of that level."""
    _, *pieces = re.split(rf"^{'#' * level} (.*)\n", PAGES[page], flags=re.MULTILINE)
    return dict(zip(pieces[::2], pieces[1::2], strict=True))
