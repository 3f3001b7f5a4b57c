"""Usage: app.py FOLDER SCENE. Crashes, and leaves faulthandler's view in FOLDER/expected."""
import _thread
import faulthandler
import sys

folder, scene = sys.argv[1:]
sys.path.insert(0, folder)
import solver

faulthandler.enable(open(folder + "/expected", "w"))


def start(function):
    arrived = _thread.allocate_lock()
    arrived.acquire()
    _thread.start_new_thread(function, (arrived.release,))
    arrived.acquire()


def wärme(arrived):
    solver.idle(arrived)


def 求解(arrived):
    solver.call(lambda: 𠮷(arrived))


def 𠮷(arrived):
    solver.idle(arrived)


def steps(last):
    yield 1
    yield last and [
        1,
        solver.call(last),
    ]


def relay(last):
    yield from steps(last)


class Mesh:
    def __init__(self, last):
        if last:
            solver.crash()


async def coroutine():
    solver.crash()


def solve():
    for _ in range(100):  # until the calls are specialised
        list(relay(None))
    for _ in relay(lambda: coroutine().send(None)):
        pass


class Path(str):
    pass


def far():
    # Lines that take several bytes to tell, forwards and back, in a file of a long name.
    source = "def distant():\n    for _ in (1, 2):\n" + "\n" * 5000 + "        solver.call(\n" + "\n" * 99 + "solve)"
    exec(compile(source, "/données/网格.py", "exec"), globals())
    distant.__code__ = distant.__code__.replace(co_name=Path("distant"))
    distant()


def descend(n, through):
    if n == 0:
        solver.crash()
    through(lambda: descend(n - 1, through))


if scene == "threads":
    start(wärme)
    start(求解)
    far()
elif scene == "released":
    start(lambda arrived: solver.call(solver.crash_released))
elif scene == "constructor":
    for i in range(100):
        Mesh(i == 99)
elif scene == "deep":
    descend(150, solver.call)
elif scene == "endless":
    sys.setrecursionlimit(10000)
    descend(2000, lambda function: function())
