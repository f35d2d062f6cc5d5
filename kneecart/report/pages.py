"""Fill the templates. Every value is escaped, so names stay text."""

import base64
import hashlib
import io
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from kneecart import __version__
from kneecart.errors import KneeCartError
from kneecart.io.atomic import write_text
from kneecart.labels.structures import STRUCTURES

if TYPE_CHECKING:
    import jinja2


def to_data_url(picture: Image.Image, kind: str = "png", quality: int = 88) -> str:
    """A picture as a data URL."""
    file = io.BytesIO()
    picture.save(file, kind, quality=quality, subsampling=0, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def from_data_url(url: str) -> Image.Image:
    """The inverse of `to_data_url`."""
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def write_page(template: str, path: Path, **values: Any) -> None:
    """Write `render_page` to `path`."""
    write_text(path, render_page(template, **values))


def render_page(template: str, *, script: str | None = None, **values: Any) -> str:
    """Fill one of the Jinja templates in this folder with `values`.

    `script` names a file of this folder to embed. The page's policy lets nothing else run.
    """
    return _environment(script).get_template(template).render(version=__version__, **values)


@cache
def _environment(script: str | None) -> "jinja2.Environment":
    """It keeps the templates compiled, for a batch's next case."""
    try:
        import jinja2  # noqa: PLC0415 - Slicer installs it on first use
    except ImportError as error:
        raise KneeCartError("The report needs Jinja2, which is not installed.") from error
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["embedded"] = to_data_url
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    code = Path(__file__).with_name(script).read_text("utf-8") if script else ""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    environment.globals.update(script=code, script_digest=digest, structures=STRUCTURES)
    return environment
