from fairtrial.suites import rust_source
from fairtrial.suites.rust_source import with_tests

CODE = """#![deny(warnings)]
use a::{b, c};
// #[cfg(test)] mod comment {
fn f<'a>(x: &'a [u8; 2]) -> char { let _ = r#"}"{"#; '}' }
#[cfg(not(test))]
mod real {}"""
TESTS = '\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { "}"; }\n}'
OTHER = "\n#[test]\n#[should_panic]\nfn alone() {}"


def test_tests_are_found_among_braces_that_mean_nothing():
    found = rust_source.tests_in(CODE + TESTS + OTHER + "\n")
    assert found == {"mod tests": TESTS, "fn alone": OTHER}


def test_tests_are_replaced_in_place_or_added_at_the_end():
    new = {"mod tests": "\n#[cfg(test)]\nmod tests;"}
    assert with_tests(CODE + "\n", new) == CODE + new["mod tests"] + "\n"
    assert with_tests(CODE + TESTS + OTHER, new) == CODE + new["mod tests"]
    assert with_tests(CODE + TESTS + OTHER, new, keep_others=True).endswith(";" + OTHER)
