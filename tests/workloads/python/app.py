"""app.py SCENE [ARGUMENT...]: each line that leads to one of these functions has its name."""

import os
import sys
import time
import types


def spin(count):
    total = 0
    for i in range(count):
        total += i * i
    return total


def for_seconds(seconds):
    end = time.thread_time() + float(seconds)
    return iter(lambda: time.thread_time() >= end, True)


def one():
    spin(1000)


def two():
    for _ in range(2):
        spin(1000)


def five():
    for _ in range(5):
        spin(1000)


def shares(seconds):
    for _ in for_seconds(seconds):
        one()
        two()
        five()


def rank(item):
    return item * 7919 % 10007


def numbers(count):
    for i in range(count):
        yield i * i


class Größe:
    def __init__(self):
        self.size = spin(20)

    def measure(self):
        def inner():
            return spin(20) + self.size
        return inner()


async def worker():
    spin(3000)


async def server():
    await worker()


def kinds(seconds):
    for _ in for_seconds(seconds):
        sorted(range(3000), key=rank)
        sum(numbers(5000))
        for _ in range(100):
            Größe().measure()
        try:
            server().send(None)
        except StopIteration:
            pass


def in_thread(seconds):
    shares(seconds)


def in_child(seconds):
    shares(seconds)


def family(seconds):
    import threading
    threads = [threading.Thread(target=in_thread, args=[seconds]) for _ in range(2)]
    if not os.fork():
        in_child(seconds)
        os.execv(sys.executable, [sys.executable, __file__, "kinds", seconds])
    for thread in threads:
        thread.start()
    os.wait()


def down(depth):
    return up(depth - 1) if depth else spin(200000)


def up(depth):
    return down(depth - 1)


def deep(seconds, depth):
    sys.setrecursionlimit(2 * int(depth))
    for _ in for_seconds(seconds):
        down(int(depth))


def renewed(count):
    """Code that differs only in what it says, at the same addresses. Prints when each ran."""
    log = []
    for i in range(int(count)):
        name, file, line = f"f{1000 + i}", f"g{1000 + i}", 2 + i % 3
        source = f"def {name}():" + "\n" * (line - 1) + " sum(range(50000))"
        scope = {}
        exec(compile(source, file, "exec"), scope)
        start = time.monotonic_ns()
        scope[name]()
        log.append((i, start, time.monotonic_ns()))
        scope.clear()
    print(log)


def nap():
    time.sleep(0.01)


def ask():
    sys.stdin.readline()


def obey():
    """Waits for a line, and works; for ever."""
    import threading
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    while True:
        print(flush=True)
        ask()
        shares(0.2)


def naps(count):
    for _ in range(int(count)):
        nap()
        sorted(range(2000), key=rank)


def secret(seconds):
    """Short calls from C, among data that is laid out much as code is."""
    row = tuple(f"hunter2!{os.environ['SECRET']}{i}" for i in range(20))
    rows, empty = [(row,) * 8] * 3, compile("1", "empty", "exec")
    for _ in for_seconds(seconds):
        for _ in range(100):
            exec(empty, {})
            sorted(rows, key=ignore)
            list(map(ignore, *rows))
            list(numbers(1))


def ignore(*_):
    return 0


async def cleaner():
    try:
        await types.coroutine(lambda: (yield))()
    finally:
        spin(20000)


async def passer():
    await cleaner()


def cancel(seconds):
    for _ in for_seconds(seconds):
        task = passer()
        task.send(None)
        try:
            task.throw(KeyError)  # Through passer.
        except KeyError:
            pass


def launch(count):
    for _ in range(int(count)):
        if not os.fork():
            os.execv("/bin/true", ["true"])
        os.wait()


def load(library):
    import ctypes
    ctypes.CDLL(library)
    shares(0.1)


def wide(count):
    """One sleep, under so many long functions."""
    scope = {f"g{count}": nap}
    for i in range(int(count)):
        exec(f"def g{i}():" + "\n x = len(str(id)) + 1" * 30 + f"\n g{i + 1}()", scope)
    scope["g0"]()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
