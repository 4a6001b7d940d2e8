"""Recipes for Go, Rust and Java.

Each install also builds the tests, so that a sandbox compiles only what a patch changed. That step
may fail, since a task can start from a commit whose tests do not build.
"""

from pathlib import Path

from fairtrial.images.recipes import Recipe

GRADLE_MANIFESTS = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_JDK = "openjdk=21"


def go(root: Path) -> Recipe:
    # A later release's vet rejects code that passed in its day.
    test = "go test -vet=off"
    return Recipe(
        tools=("go-nocgo",),
        dependency_files=("go.mod", "go.sum", "go.work", "go.work.sum"),
        dependencies="go mod download || true\ngo build testing encoding/json net",
        install=f"go mod download\n{test} -run '^$' ./... || true",
        test_cmd=f"{test} {{tests}}",
        verify=f"{test} ./...",
        env={"CGO_ENABLED": "1", "CC": "gcc", "CXX": "g++"},
    )


def rust(root: Path) -> Recipe:
    test = "cargo test --offline --workspace --tests"
    # Cargo reads no manifest whose package lacks a source file.
    stubs = "find . -name Cargo.toml -execdir sh -c 'mkdir -p src && touch src/lib.rs' ';'"
    return Recipe(
        tools=("rust",),
        dependency_files=("Cargo.toml", "Cargo.lock"),
        dependencies=f"{stubs}\ncargo fetch || true",
        install=f"cargo fetch\n{test} --no-run || true",
        test_cmd=test,
        verify=test,
        # A later compiler's new warnings would stop a crate that denies them all.
        env={"RUSTFLAGS": "--cap-lints=warn", "CARGO_PROFILE_DEV_DEBUG": "0"},
    )


def maven(root: Path) -> Recipe:
    test = "mvn -B test -fae -Dmaven.test.failure.ignore"
    reports = "*/surefire-reports/TEST-*.xml"
    return Recipe(
        tools=("maven", _JDK),
        dependency_files=("pom.xml",),
        dependencies="mvn -B -q dependency:go-offline || true",
        # Maven fetches its test runner only when it first runs a test.
        install=f"{test} -q || true",
        test_cmd=_with_one_report(f"{test} -o", reports),
        verify="mvn -B -o -q test",
    )


def gradle(root: Path) -> Recipe:
    wrapped = (root / "gradlew").is_file()
    test = f"{'sh gradlew' if wrapped else 'gradle'} --no-daemon --continue test"
    return Recipe(
        tools=(_JDK,) if wrapped else ("gradle", _JDK),
        install=f"{test} || true",
        test_cmd=_with_one_report(f"{test} --offline", "*/test-results/*/TEST-*.xml"),
        verify=f"{test} --offline",
    )


def _with_one_report(test: str, reports: str) -> str:
    """These tools write a report for each class. Those that the install left must not count."""
    find = f"find . -path '{reports}'"
    joined = f"{find} -exec sed 's/<?xml[^>]*>//' {{}} +"
    return (
        f"{find} -delete\n{test}\n"
        f"{{ echo '<testsuites>'; {joined}; echo '</testsuites>'; }} > {{report}}"
    )
