"""Write requirements.lock: the versions that pip chooses today for hdlgen with every extra."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# PyTorch is by far the largest download, so its version changes only on purpose.
HELD = ["torch==2.13.0"]
HEADER = "# The versions that `make demo` and `make test` install. Made by `make lock`.\n"


def resolve() -> dict[str, str]:
    pip = [sys.executable, "-m", "pip", "install", "--dry-run", "--ignore-installed", "--quiet"]
    report = subprocess.check_output([*pip, "--report", "-", f"{ROOT}[dev]", *HELD])
    packages = (item["metadata"] for item in json.loads(report)["install"])
    # A local part, such as +cpu, names one build of a version, and most indexes don't have it.
    return {
        re.sub(r"[-_.]+", "-", package["name"]).lower(): package["version"].partition("+")[0]
        for package in packages
    }


if __name__ == "__main__":
    pins = [f"{name}=={version}\n" for name, version in resolve().items() if name != "hdlgen"]
    (ROOT / "requirements.lock").write_text(HEADER + "".join(sorted(pins)))
