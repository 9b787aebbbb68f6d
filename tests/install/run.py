"""Installs Elefant in each documented way, in fresh environments outside the checkout."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = sorted(p.name for p in (ROOT / "packages").iterdir() if p.name != "elefant-build")


def run(*command, cwd=None):
    subprocess.run([str(word) for word in command], cwd=cwd, check=True)


def needs(package):
    """A distribution, and those of ours that it depends on."""
    project = tomllib.loads((ROOT / "packages" / package / "pyproject.toml").read_text())["project"]
    direct = [p for p in PACKAGES if any(line.startswith(p) for line in project["dependencies"])]
    return {package}.union(*map(needs, direct))


def install_and_fit(requirements, packages, *, python=sys.executable, pip=False):
    with tempfile.TemporaryDirectory() as folder:
        own = Path(folder, "env/bin/python")
        if pip:
            run(python, "-m", "venv", own.parents[1])
            run(own, "-m", "pip", "install", "--quiet", *requirements, cwd=folder)
        else:
            run("uv", "venv", "--quiet", "--python", python, own.parents[1], cwd=folder)
            run(
                "uv",
                "pip",
                "install",
                "--quiet",
                "--compile-bytecode",
                "--python",
                own,
                *requirements,
                cwd=folder,
            )
        for package in packages:
            if package != "elefant-core" or len(packages) == 1:
                run(own, Path(__file__).with_name("fits.py"), package, cwd=folder)
        if len(packages) > 1:
            run(own.with_name("elefant"), "train", "sample:iris", "--model", "svc", cwd=folder)
    print("ok:", *packages, "on", Path(python).name, flush=True)


def check_path():
    install_and_fit([ROOT], PACKAGES, pip=True)


def check_git():
    install_and_fit([f"git+{ROOT.as_uri()}"], PACKAGES, pip=True)


def check_wheels():
    """Each wheel is built from its sdist, away from the other packages."""
    with tempfile.TemporaryDirectory() as name:
        dist, wheels = Path(name), {}
        for package in PACKAGES:
            run("uv", "build", "--quiet", "--out-dir", dist / package, ROOT / "packages" / package)
            (wheels[package],) = (dist / package).glob("*.whl")
            if "abi3" in wheels[package].name and shutil.which("auditwheel"):
                run("auditwheel", "repair", "--wheel-dir", dist / "repaired", wheels[package])
        for package in PACKAGES:
            install_and_fit([wheels[name] for name in needs(package)], [package])
        for version in ("3.11", "3.12", "3.13"):
            found = shutil.which(f"python{version}")
            if found and subprocess.run([found, "-c", ""], capture_output=True).returncode == 0:
                install_and_fit(wheels.values(), PACKAGES, python=found)


if __name__ == "__main__":
    for check in sys.argv[1:] or ["path", "git", "wheels"]:
        {"path": check_path, "git": check_git, "wheels": check_wheels}[check]()
