"""The work that every contender does. Imported under each peer's own interpreter."""

IMAGE = "fairtrial-benchmark:1"
BUGGY = "def add(a, b):\n    return a - b\n"
HIDDEN_TESTS = """from calc import add


def test_add():
    assert add(2, 3) == 5


def test_zero():
    assert add(2, 0) == 2
"""
RUN_TESTS = "python3 -m pytest -rA -p no:cacheprovider test_calc.py"
WRITE_AND_RUN_TESTS = f"cat >test_calc.py <<'END'\n{HIDDEN_TESTS}END\n{RUN_TESTS}"
# The random comment makes every patch differ, so that no cache can help.
FIX = 'sed -i "s/a - b/a + b  # $(cat /proc/sys/kernel/random/uuid)/" calc.py'
COMMANDS = [*(f"ls . && echo {number}" for number in range(20)), FIX]
