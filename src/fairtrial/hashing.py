"""Short digests of content, used as keys in caches, locks and manifests."""

import hashlib
import json


def digest(value: object) -> str:
    """The key of JSON-like content in every cache and lock."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]
