"""Takes down every network interface of the pod but its loopback."""

import fcntl
import socket
import struct

GET_FLAGS, SET_FLAGS, UP, LOOPBACK = 0x8913, 0x8914, 0x1, 0x8
REQUEST = struct.Struct("16sH22x")

with socket.socket() as handle:
    for _, name in socket.if_nameindex():
        _, flags = REQUEST.unpack(fcntl.ioctl(handle, GET_FLAGS, REQUEST.pack(name.encode(), 0)))
        if flags & UP and not flags & LOOPBACK:
            fcntl.ioctl(handle, SET_FLAGS, REQUEST.pack(name.encode(), flags & ~UP))
