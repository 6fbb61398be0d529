"""A terminal for tooljail to run on, with the test at its keyboard and screen."""

import fcntl
import os
import pty
import select
import struct
import termios

from harness import TIMEOUT


class Terminal:
    """tooljail as the foreground job of a terminal that the test holds."""

    def __init__(self, jail, *command, options=(), verb="run", script='exec "$@"'):
        self.master, self.slave = pty.openpty()
        self.resize(24, 80)
        self.modes = termios.tcgetattr(self.slave)
        self.seen = ""
        jail.prefix = ["setsid", "--ctty", "bash", "-c", script, "bash"]
        self.runner = jail.start(verb, *options, "--", *command, stdin=self.slave, stdout=self.slave, stderr=self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.master], [], [], TIMEOUT)[0], f"no {text!r} in {self.seen!r}"
            self.seen += os.read(self.master, 4096).decode()
        before, _, self.seen = self.seen.partition(text)
        return before
