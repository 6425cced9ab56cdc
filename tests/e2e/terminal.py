"""A terminal for a program to print on."""

import fcntl
import os
import struct
import termios
import threading

END = b"\0end of the output\0"


class Terminal:
    """Give `descriptor` to a program. After the `with`, `text` is all that it printed.

    The end is marked in the text, so that no error of a read can pass for it.
    """

    def __init__(self, width=100):
        self.screen, self.descriptor = os.openpty()
        fcntl.ioctl(self.descriptor, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
        self.shown = b""
        self.reader = threading.Thread(target=self.read)

    def read(self):
        while END not in self.shown:
            self.shown += os.read(self.screen, 65536)

    def __enter__(self):
        self.reader.start()
        return self

    def __exit__(self, *_):
        os.write(self.descriptor, END)
        self.reader.join()
        os.close(self.descriptor)
        os.close(self.screen)
        self.text = self.shown[:self.shown.index(END)].decode().replace("\r\n", "\n")
