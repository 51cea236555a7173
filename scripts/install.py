"""Make the environment that `make` uses: python scripts/install.py FOLDER."""

import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

LOCK = Path(__file__).parents[1] / "constraints.txt"
PYTHON = LOCK.with_name(".python-version").read_text().strip()
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def objection(python: str, system: str, machine: str, release: str) -> str:
    """Why the locked packages do not fit here, or "". `release` is glibc's version or macOS's."""

    def version(text: str) -> tuple:
        return tuple(map(int, re.findall(r"\d+", text)[:2]))

    if version(python) != version(PYTHON):
        return f"Python {PYTHON}, not {python}. Put python{PYTHON} on PATH, or give make PYTHON=…"
    if system == "Linux" and (machine not in ("x86_64", "aarch64") or version(release) < (2, 28)):
        return f"x86-64 or Arm with glibc 2.28 or later, not {machine} with {release or 'none'}"
    if system == "Darwin" and (machine != "arm64" or version(release) < (14,)):
        return f"an Arm Python on macOS 14 or later, not {machine} on {release}"
    return "" if system in ("Linux", "Darwin") else "Linux or macOS. On Windows, use WSL"


def main(folder: Path) -> None:
    system = platform.system()
    release = platform.mac_ver()[0] if system == "Darwin" else platform.libc_ver()[1]
    if needed := objection(platform.python_version(), system, platform.machine(), release):
        sys.exit(f"dnl needs {needed}.")
    if (folder / "pyvenv.cfg").exists() and not (folder / "lib" / f"python{PYTHON}").exists():
        sys.exit(f"{folder} was made with another Python than {PYTHON}. Delete it, and try again.")
    python = str(folder / "bin" / "python")

    def works(*arguments: str) -> bool:
        return not subprocess.run([python, *arguments], capture_output=True).returncode

    def install(*arguments: str) -> bool:
        command = [python, "-m", "pip", "install", "--constraint", str(LOCK), *arguments]
        return not subprocess.run(command).returncode

    print(f"[1/4] Making {folder}", flush=True)
    subprocess.run([sys.executable, "-m", "venv", str(folder)], check=True)
    if system == "Linux" and not shutil.which("nvidia-smi"):
        print("[2/4] There is no NVIDIA driver, so asking for torch without CUDA", flush=True)
        if not install("torch", "--no-deps", "--retries=0", f"--index-url={CPU_INDEX}"):
            print("That build cannot be reached. The usual one works too, but is several GB.")
    print("[3/4] Installing dnl and what it needs", flush=True)
    if not install("--editable", f"{LOCK.parent}[dev]"):
        sys.exit("dnl could not be installed: see pip's message above.")
    print("[4/4] Installing Open3D, which only the end of one notebook uses", flush=True)
    if not install("--only-binary=open3d,open3d-cpu", "--editable", f"{LOCK.parent}[open3d]"):
        print("Open3D has no build for this system. Everything else works without it.")
    elif not works("-c", "import open3d"):
        print("Open3D lacks system libraries: docs/reproducing.md lists them. The rest works.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
