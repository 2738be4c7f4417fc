"""Install from a built wheel and from a git URL, each into a new environment outside the checkout, and use the app.

    .venv/bin/python .ci/installs.py [--fresh]

The new environments borrow this one's dependencies, which takes seconds. With --fresh, they install their own.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from playwright.sync_api import expect

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from benchmarks.browser import chromium, open_page, plot, served_app  # noqa: E402

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
PRIMARY_COLOUR = "rgb(91, 91, 214)"


def call(*words, **options):
    return subprocess.run([*map(str, words)], check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def repository(folder):
    """The working tree, committed."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__"))
    git = "git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
    for words in ("init --quiet", "add .", "commit --quiet --message Test"):
        call(*git, *words.split(), cwd=folder)
    return folder


def wheel(source, folder):
    call(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, source)
    (built,) = folder.glob("*.whl")
    assert {name.split("/")[0] for name in zipfile.ZipFile(built).namelist() if ".dist-info/" not in name} == {
        "hinormer"
    }
    return built


def check(requirement, folder):
    venv.create(folder / "env")
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": folder / "env"}))
    python = shutil.which("python", path=scripts)
    packages = Path(call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    if "--fresh" in sys.argv:
        call(*PIP, "--python", python, "install", "--constraint", folder.parent / "pins.txt", requirement)
    else:
        call(*PIP, "--python", python, "install", "--no-deps", requirement)
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    found = call(
        python,
        "-c",
        "import hinormer, importlib.util as u; print(hinormer.__file__, u.find_spec('app'), u.find_spec('pages'))",
        cwd=folder,
    )
    assert found.strip() == f"{packages / 'hinormer' / '__init__.py'} None None", found

    environment = os.environ | {"HINORMER_HOME": str(folder / "wörk space")}
    command = [shutil.which("hinormer", path=scripts)]
    with served_app(command=command, cwd=folder, env=environment) as (address, _), chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(120_000)
        page.goto(address)
        button = page.get_by_role("button", name="Train the demo")
        expect(button).to_have_css("background-color", PRIMARY_COLOUR, timeout=120_000)
        button.click()
        plot(page, "attention-map").wait_for()
        names = sorted(path.stem for path in (ROOT / "pages").glob("*.py") if path.stem != "home")
        for name in names:
            open_page(page, name)
            assert page.locator("[data-testid=stException], .hn-notice.error").all_inner_texts() == [], name
            assert page.get_by_role("heading").count(), name
    return f"{requirement}: {len(names) + 1} pages and the demo work."


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="hinormer tést ") as scratch, ThreadPoolExecutor() as pool:
        base = Path(scratch).resolve()
        # pip takes no extras in constraints.
        (base / "pins.txt").write_text(re.sub(r"\[\w+\]", "", (ROOT / "requirements.txt").read_text()))
        source = repository(base / "source")
        checks = [
            pool.submit(lambda: check(wheel(source, base / "dist"), base / "from a wheel")),
            pool.submit(check, f"git+{source.as_uri()}", base / "from git"),
        ]
        print(*(each.result() for each in checks), sep="\n")
