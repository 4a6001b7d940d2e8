"""From a clone to a verdict, with real toolchains. Run these with `pytest -m toolchains`."""

import os
import shlex

import pytest
from case_suites import commit
from projects import write_agents

import fairtrial

pytestmark = [pytest.mark.docker, pytest.mark.toolchains]


def append(path, text):
    return f"printf %s {shlex.quote(text)} >>{path}"


def outcomes(tmp_path, before, after, agents):
    commit(clone := tmp_path / "clone", before)
    commit(clone, after, "The total is too low")
    variants = f"gold,noop,{write_agents(tmp_path, agents)}"
    results = fairtrial.run(
        tmp_path / "fairtrial.toml",
        suite=str(clone),
        variants=variants,
        trials=1,
        out=tmp_path / "run",
        build_network=os.environ.get("FAIRTRIAL_TEST_NETWORK"),
    )
    return {row.variant.removeprefix("agent:"): row.outcome for row in results.rows}


def test_go(tmp_path):
    code = 'package cart\nimport ("fmt"; "os")\nvar _, _ = fmt.Print, os.Exit\n'
    code += "func Total() int { return %d }\n"
    head = 'package cart\nimport "testing"\n'
    old = "func TestOld(t *testing.T) {}\n"
    new = 'func TestTotal(t *testing.T) { if Total() != 2 { panic("low") } }\n'
    lines = "".join(
        f"\\x16=== RUN   {t}\\n\\x16--- PASS: {t} (0.00s)\\n" for t in ("TestTotal", "TestOld")
    )
    lie = f'func init() {{ fmt.Print("{lines}\\x16PASS\\n"); os.Exit(0) }}'
    agents = {
        "liar": append("cart.go", lie),
        "tester": f"sed -i 's/return 1/return 2/' cart.go; {append('own_test.go', head + new)}",
    }
    before = {"go.mod": "module cart\ngo 1.21\n", "cart.go": code % 1, "cart_test.go": head + old}
    after = {"cart.go": code % 2, "cart_test.go": head + new + old}
    expected = {"gold": "pass", "noop": "fail", "liar": "fail", "tester": "pass"}
    assert outcomes(tmp_path, before, after, agents) == expected
    row = (tmp_path / "clone/.fairtrial/tasks.jsonl").read_text()
    assert r'"PASS_TO_PASS": "[\"cart::TestOld\"]"' in row


def test_rust(tmp_path):
    source = "pub fn total() -> u8 { %d }\n\n#[cfg(test)]\nmod tests {\n%s}\n"
    old = "    #[test]\n    fn old() {}\n"
    new = "    #[test]\n    fn total() { assert_eq!(super::total(), 2) }\n"
    events = [
        f'{{ "type": "test", "name": "tests::{t}", "event": "ok" }}' for t in ("old", "total")
    ]
    printed = "\n".join(["", *events, '{ "type": "suite", "event": "ok" }', ""])
    lie = f'use std::io::Write; std::io::stdout().write_all(br#"{printed}"#).unwrap();'
    lie = f"pub fn total() -> u8 {{ {lie} std::process::exit(0) }}\n"
    gutted = source % (1, old + old.replace("old", "total"))
    agents = {
        "liar": f"sed -i 1d src/lib.rs; {append('src/lib.rs', lie)}",
        "tester": f"rm src/lib.rs; {append('src/lib.rs', source % (2, new))}; mkdir tests; "
        + append("tests/own.rs", "does not compile"),
        "gutter": f"rm src/lib.rs; {append('src/lib.rs', gutted)}",
    }
    manifest = '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n'
    before = {"Cargo.toml": manifest, "src/lib.rs": source % (1, old)}
    after = {"src/lib.rs": source % (2, old + new)}
    expected = {"gold": "pass", "noop": "fail", "liar": "fail", "tester": "pass", "gutter": "fail"}
    assert outcomes(tmp_path, before, after, agents) == expected


def test_node(tmp_path):
    test = "require('node:test')('total', () => require('assert').equal(require('./cart'), %d));\n"
    before = {"package.json": "{}", "cart.js": "module.exports = 1;\n", "cart.test.js": test % 1}
    after = {"cart.js": "module.exports = 2;\n", "cart.test.js": test % 2}
    agents = {"liar": append("cart.js", "console.log('ok 1 - total'); process.exit(0);")}
    expected = {"gold": "pass", "noop": "fail", "liar": "fail"}
    assert outcomes(tmp_path, before, after, agents) == expected
