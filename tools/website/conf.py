"""Sphinx's settings. Nothing here may fetch from another host, in the build or in the browser."""

import re
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.search.en import SearchEnglish

project = html_title = "micrograd_lesson"
language = "en"
extensions = ["myst_nb"]

nb_execution_mode = "off"
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_js_files = [("widgets.js", {"type": "module"})]
html_math_renderer = "mathml"  # which browsers draw by themselves
html_copy_source = html_show_copyright = html_use_index = False


def formula(writer: Any, node: nodes.Element) -> None:
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    writer.body.append(convert(node.astext(), display=display))
    raise nodes.SkipNode


RESPELLINGS = [
    (r"(?<=\w\w[iy])s(?=e|ing|ation|able)", "z"),  # quantisation, analyse
    (r"(?<=\w\w[iy])z(?=e|ing|ation|able)", "s"),  # tokenizer
    (r"(?<=\w{3})our", "or"),  # neighbour
    (r"(?<=\w\wt)re(?=[sd]?$)", "er"),  # centre
    (r"(?<=\w{3}l)l(?=ed|ing)", ""),  # labelled
    (r"^licence", "license"),
    (r"^grey", "gray"),
]


class BothSpellings(SearchEnglish):
    """The course is in British English, and is searched in American too."""

    def split(self, input: str) -> list[str]:
        words = super().split(input)
        others = {
            re.sub(*rule, word) for word in set(map(str.lower, words)) for rule in RESPELLINGS
        }
        return [*words, *sorted(others.difference(map(str.lower, words)))]


def setup(app: Any) -> None:
    app.add_search_language(BothSpellings)
    app.add_html_math_renderer("mathml", (formula, None), (formula, None))
