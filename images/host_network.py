"""The host's proxies, package indexes and certificates, which a build gets while it runs."""

import configparser
import os
import ssl
from pathlib import Path

PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_INDEXES = ("UV_DEFAULT_INDEX", "UV_INDEX", "CONDA_CHANNEL_ALIAS")
_OTHER_REGISTRIES = ("GOPROXY", "GOSUMDB", "GONOSUMDB", "NPM_CONFIG_REGISTRY")
_HOST_BUNDLES = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
BUNDLE_VARIABLES = (*_HOST_BUNDLES, "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO")


def build_environment(bundle_path: str) -> dict[str, str]:
    passed_on = (*PROXIES, *_OTHER_REGISTRIES)
    env = {name: os.environ[name] for name in passed_on if name in os.environ} | index_variables()
    return env | dict.fromkeys(BUNDLE_VARIABLES if certificate_bundle() else (), bundle_path)


def index_variables() -> dict[str, str]:
    env = {name: os.environ[name] for name in _INDEXES if name in os.environ}
    for option in ("index-url", "extra-index-url", "trusted-host"):
        if value := _pip_option(option):
            env[_pip_variable(option)] = " ".join(value.split())
    if index := env.get("PIP_INDEX_URL") or env.get("UV_DEFAULT_INDEX"):
        env = {"PIP_INDEX_URL": index, "UV_DEFAULT_INDEX": index} | env
    return env


def certificate_bundle() -> bytes:
    named = [ssl.get_default_verify_paths().cafile, _pip_option("cert")]
    named += map(os.environ.get, _HOST_BUNDLES)
    files = dict.fromkeys(Path(name).resolve() for name in named if name and Path(name).is_file())
    return b"\n".join(file.read_bytes() for file in files)


def _pip_variable(option: str) -> str:
    return "PIP_" + option.upper().replace("-", "_")


def _pip_option(option: str) -> str | None:
    home = Path.home()
    files = [Path("/etc/pip.conf"), home / ".pip/pip.conf", home / ".config/pip/pip.conf"]
    config = configparser.RawConfigParser(strict=False)
    config.read([*files, os.environ.get("PIP_CONFIG_FILE", "")])
    configured = config.get("global", option, fallback=None)
    return os.environ.get(_pip_variable(option), config.get("install", option, fallback=configured))
