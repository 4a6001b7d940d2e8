"""The API server, in plain JSON: the client's generated models cost more than the calls do."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fairtrial.errors import InfrastructureError, InputError
from fairtrial.runner.sandbox.kubernetes.exec_stream import ExecStream
from fairtrial.threads import in_background

Json = dict[str, Any]

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_CONNECTIONS = 512
_CALL_SECONDS = 60


class Refused(InfrastructureError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class KubernetesApi:
    """Safe to share among threads. Credentials are asked for afresh, since tokens are rotated."""

    def __init__(self, context: str | None, namespace: str | None) -> None:
        from kubernetes.client import Configuration, rest

        self._config = Configuration()
        default_namespace = _load(self._config, context)
        self.namespace = namespace or default_namespace
        self._config.connection_pool_maxsize = _CONNECTIONS
        self._config.keep_alive = True
        self._rest = rest.RESTClientObject(self._config)
        self.pods = f"/api/v1/namespaces/{self.namespace}/pods"
        self.policies = f"/apis/networking.k8s.io/v1/namespaces/{self.namespace}/networkpolicies"

    def call(self, method: str, path: str, body: Json | None = None, **query: object) -> Json:
        with self._outages():
            answer: Json = json.loads(self._request(method, path, body, query).read())
            return answer

    def events(self, path: str, **query: object) -> Iterator[Json]:
        """A watch, which the server ends after a while."""
        query |= {"watch": 1, "timeoutSeconds": _CALL_SECONDS // 4}
        with self._outages():
            response = self._request("GET", path, None, query)
            try:
                yield from map(json.loads, response)
            finally:
                response.close()

    def exec(self, pod: str, container: str, argv: Sequence[str]) -> ExecStream:
        from kubernetes.stream.ws_client import create_websocket

        query = {"container": container, "command": argv, "stdin": 1, "stdout": 1}
        host = self._config.host.replace("http", "ws", 1)
        url = f"{host}{self.pods}/{pod}/exec?{urlencode(query, doseq=True)}"
        with self._outages():
            # The client offers no timeout for the handshake.
            opening = in_background(lambda: create_websocket(self._config, url, self._headers()))
            return ExecStream(opening.result(_CALL_SECONDS))

    def _request(self, method: str, path: str, body: Json | None, query: Mapping[str, Any]) -> Any:
        url = f"{self._config.host}{path}?{urlencode(query)}"
        response = self._rest.request(
            method, url, self._headers(), body, _request_timeout=(_CALL_SECONDS, _CALL_SECONDS)
        ).response
        if response.status >= 400:
            text = response.read().decode(errors="replace")
            is_status = "json" in response.headers.get("content-type", "")
            message = json.loads(text).get("message") if is_status else text[:300]
            raise Refused(f"Kubernetes: {message}", response.status)
        return response

    def _headers(self) -> dict[str, str]:
        credentials = {each["key"]: each["value"] for each in self._config.auth_settings().values()}
        return {"Content-Type": "application/json", **credentials}

    @contextmanager
    def _outages(self) -> Iterator[None]:
        from kubernetes.client import ApiException
        from urllib3.exceptions import HTTPError
        from websocket import WebSocketException

        try:
            yield
        except (ApiException, HTTPError, WebSocketException, OSError, ValueError) as error:
            cause = " ".join(str(error).split())[-300:] or "no answer"
            raise InfrastructureError(f"Kubernetes at {self._config.host}: {cause}") from error


def _load(configuration: Any, context: str | None) -> str:
    """Fills the configuration in, and returns the namespace that goes with it."""
    from kubernetes import config
    from yaml import YAMLError

    named, default = os.environ.get("KUBECONFIG"), Path.home() / ".kube" / "config"
    try:
        if not (named or context or default.exists()) and _OWN_NAMESPACE.exists():
            config.load_incluster_config(configuration)
            return _OWN_NAMESPACE.read_text().strip()
        config.load_kube_config(named or str(default), context, configuration)
        contexts, current = config.list_kube_config_contexts(named or str(default))
    except (config.ConfigException, YAMLError, OSError) as error:
        raise InputError(f"--sandbox kubernetes: {named or default}: {error}") from None
    chosen = next((each for each in contexts if each["name"] == context), current)
    return str(chosen["context"].get("namespace", "default"))
