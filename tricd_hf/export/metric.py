"""The metric as a folder that evaluate loads without this package."""

import re
import shutil
from pathlib import Path

from tricd_hf.bare_names import METRIC
from tricd_hf.export.folders import building

_PACKAGE = Path(__file__).parents[1]
# evaluate would read a comment after an import as an address, so that is dropped too.
_OWN_IMPORT = re.compile(r"^from tricd_hf\.(?:(\w+)\.)?(\w+) (import .*?)(?:  #.*)?$", re.MULTILINE)


def write_metric(target: Path) -> None:
    """Copy the module and the files that it imports side by side, with relative imports."""
    script = _PACKAGE / "scoring" / f"{METRIC}.py"
    imported = _OWN_IMPORT.findall(script.read_text(encoding="utf-8"))
    with building(target) as folder:
        for source in [script, *(_PACKAGE / part / f"{name}.py" for part, name, _ in imported)]:
            code = _OWN_IMPORT.sub(r"from .\2 \3", source.read_text(encoding="utf-8"))
            (folder / source.name).write_text(code, encoding="utf-8")
        shutil.copyfile(script.with_suffix(".md"), folder / "README.md")
