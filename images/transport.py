"""How requests reach the Docker engine: a transport adapter, mounted on the SDK's session."""

from typing import Any

from docker.transport import UnixHTTPAdapter
from requests import PreparedRequest, Response
from requests.adapters import BaseAdapter


class OnePool(UnixHTTPAdapter):
    """The SDK keeps a pool for each URL, so that it hardly ever uses a connection twice."""

    def get_connection(self, url: Any, proxies: Any = None) -> Any:
        return super().get_connection("http+docker://localhost")


class Bounded(BaseAdapter):
    """The SDK pulls, pushes and attaches with no timeout. Here a long silence ends those too."""

    def __init__(self, inner: BaseAdapter, seconds: float) -> None:
        super().__init__()
        self.inner, self._seconds = inner, seconds

    def send(self, request: PreparedRequest, *args: Any, **how: Any) -> Response:
        how["timeout"] = how["timeout"] or self._seconds
        return self.inner.send(request, *args, **how)

    def close(self) -> None:
        self.inner.close()
