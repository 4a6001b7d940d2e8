"""Writes how this host reaches packages into a folder, which a build will see at another path."""

import sys
from pathlib import Path

from fairtrial.images.host_network import build_environment, certificate_bundle
from fairtrial.images.layers import assignments

if __name__ == "__main__":
    folder, seen_at = Path(sys.argv[1]), sys.argv[2]
    (folder / "ca.pem").write_bytes(certificate_bundle())
    (folder / "env.sh").write_text(assignments(build_environment(f"{seen_at}/ca.pem"), "export "))
