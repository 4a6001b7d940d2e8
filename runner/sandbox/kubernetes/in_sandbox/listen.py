"""Leaves a listener behind at the address and port given, for the seal's probes to aim at."""

import os
import socket
import sys
import time

family, _, _, _, address = socket.getaddrinfo(sys.argv[1], sys.argv[2])[0]
listener = socket.create_server(address, family=family)
if not os.fork():
    time.sleep(24 * 3600)
