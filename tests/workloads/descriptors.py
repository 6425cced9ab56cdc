"""Uses files in ways that a history of descriptors would get wrong. Each size tells a call."""

import ctypes
import os
import socket
import sys


def create(name):
    return os.open(name, os.O_RDWR | os.O_CREAT)


if sys.argv[1:]:
    os.write(int(sys.argv[1]), bytes(1005))
    sys.exit()

first = create("first")
os.write(first, b"s3cr3t-content".ljust(1001))
copy = os.dup(first)
os.close(first)
os.write(create("second"), bytes(1002))
os.write(copy, bytes(1003))
os.dup2(first, copy)
os.write(copy, bytes(1004))
if os.fork() == 0:
    os.execv(sys.executable, [sys.executable, "-S", __file__, str(copy)])
os.wait()

# The same descriptor, and most likely the same memory and inode too.
for size in range(2000, 2050):
    brief = create(f"brief-{size}")
    os.write(brief, bytes(size))
    os.close(brief)
    os.unlink(f"brief-{size}")

left, right = socket.socketpair()
socket.send_fds(left, [b"."], [create("passed")])
os.write(socket.recv_fds(right, 1, 1)[1][0], bytes(1006))
os.write(os.pipe()[1], bytes(1007))
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
client.send(bytes(1008))
server.accept()[0].recv(1008)
print(server.getsockname()[1])

os.mkdir("folder")
os.access("./absent", os.F_OK)
os.access("absent", os.F_OK, dir_fd=os.open("folder", os.O_RDONLY))

log = create("folder/log")
os.write(log, bytes(1009))
os.rename("folder", "renamed")
os.write(log, bytes(1010))

# The call writes over its own path.
os.symlink("target", "link")
room = ctypes.create_string_buffer(b"link", 64)
ctypes.CDLL(None).readlink(room, room, 64)
os.chdir("renamed")
