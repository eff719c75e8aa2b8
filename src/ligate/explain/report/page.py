"""Assemble a page that needs nothing but itself.

All that comes from a link is in *blobs*: deflated, in base64, each in an element that the browser does not
interpret. So no name is ever part of the markup, and the page decodes only what a view needs. Its content
security policy allows its own two scripts, and no request.
"""

import base64
import hashlib
import json
import zlib
from importlib import resources, util
from pathlib import Path
from string import Template

from ligate.core.errors import LinkError
from ligate.core.threads import Pool

Blobs = dict[str, bytes | memoryview]

SHARED_SCRIPTS = ("dom", "blobs", "charts", "treemap", "routing")
MISSING_CHARTS = (
    "a page needs Plotly, which draws its charts: run `pip install plotly`, "
    "or install Ligate with its `report` extra"
)


def chart_library() -> str:
    """Plotly's own bundle, from its Python package, which need not be imported for that."""
    package = util.find_spec("plotly")
    bundle = (
        Path(package.origin).parent / "package_data/plotly.min.js" if package and package.origin else None
    )
    if not bundle or not bundle.is_file():
        raise LinkError(MISSING_CHARTS)
    # In a script element these would end the script, or hide its end. They can only be in literals.
    return bundle.read_text("utf-8").replace("</script", r"\x3C/script").replace("<!--", r"\x3C!--")


def json_blob(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def assemble(charts: str, scripts: tuple[str, ...], blobs: Blobs, pool: Pool) -> bytes:
    """`scripts` share one scope, in which each can use those before it. The last starts the page."""
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in SHARED_SCRIPTS + scripts)])
    head, tail = _asset("page.html").split("$blobs")
    hashes = " ".join(f"'sha256-{_digest(each)}'" for each in (charts, script))
    return b"".join(
        [
            Template(head).substitute(hashes=hashes, style=_asset("page.css")).encode(),
            *pool.map(lambda name: _element(name, blobs[name]), list(blobs)),
            Template(tail).substitute(charts=charts, script=script).encode(),
        ]
    )


def _asset(name: str) -> str:
    return resources.files("ligate.explain.report").joinpath("assets", name).read_text("utf-8")


def _digest(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _element(name: str, contents: bytes | memoryview) -> bytes:
    text = base64.b64encode(zlib.compress(contents, 1))
    return b'<script type="application/octet-stream" id="blob:%b">%b</script>\n' % (name.encode(), text)
