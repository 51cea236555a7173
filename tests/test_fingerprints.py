import itertools
import sys

import pytest

from dnl_lib.fingerprints import code_fingerprint, used_code

FILES = {
    "main": '''"""About."""
from pkg import helper
from pkg.other import twice as double
import pkg.patches
LIMIT = 3
def loss(x):
    """Words."""
    from .late import extra
    if x > LIMIT:
        raise ValueError("too large")
    return helper.used(x) + double(x) + extra  # a comment
''',
    "helper": "def used(x):\n    return inner(x)\ndef inner(x):\n    return 1\n"
    "def spare(x):\n    return 2\n",
    "other": "def twice(x):\n    return 2 * x\n",
    "late": "extra = 4\n",
    "patches": "print(5)\n",
    "stranger": "six = 6\n",
}


@pytest.fixture
def after_edit(tmp_path):
    numbers = itertools.count()

    def fingerprint(name="main", old="", new=""):
        (folder := tmp_path / str(next(numbers)) / "pkg").mkdir(parents=True)
        assert old in FILES[name]
        for key, text in FILES.items():
            edited = text.replace(old, new) if old else text + new
            (folder / f"{key}.py").write_text(edited if key == name else text)
        sys.path.insert(0, str(folder.parent))
        return code_fingerprint("pkg.main.loss")

    return fingerprint


@pytest.mark.parametrize(
    "edit",
    [
        ("main", "About", "Else"),
        ("main", "Words", "Else"),
        ("main", "a comment", "else"),
        ("main", "too large", "far too large"),
        ("main", "", "import math\ndef unused():\n    return math.pi\n"),
        ("helper", "return 2", "return 7"),
        ("stranger", "6", "7"),
    ],
)
def test_what_can_change_no_result_changes_nothing(after_edit, edit):
    assert after_edit() == after_edit(*edit)


@pytest.mark.parametrize(
    "edit",
    [
        ("main", "LIMIT = 3", "LIMIT = 4"),
        ("main", "ValueError", "KeyError"),
        ("main", "helper.used", "helper.spare"),
        ("helper", "return 1", "return 7"),
        ("helper", "", "inner = spare\n"),
        ("helper", "", "def inner(x):\n    return 8\n"),
        ("other", "2 * x", "3 * x"),
        ("late", "4", "7"),
        ("patches", "5", "7"),
    ],
)
def test_all_that_is_reached_counts(after_edit, edit):
    assert after_edit() != after_edit(*edit)


def test_the_text_is_the_same_on_every_python(tmp_path):
    (tmp_path / "quoted.py").write_text("""x = f"{y['z']}" """)
    sys.path.insert(0, str(tmp_path))
    assert used_code("quoted.x") == {"quoted": ["0: x = f'{y['z']}'"]}
