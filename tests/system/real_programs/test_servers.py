"""Debian's servers and threaded tools, under load, while collections run back to back."""
import contextlib
import http.client
import json
import os
import random
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import BILGE, skip_if_landlocked, wait_for

CLIENTS = 4
COLLECT = ["collect", "--threshold=1M"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(work, port, *command):
    """Runs a server until the block ends. Then it must stop cleanly, checked and having collected."""
    server = work.start(BILGE, *COLLECT, "--output=report.json", *command)
    try:
        wait_for(lambda: is_listening(port))
        yield server
        server.terminate()
        server.communicate(timeout=60)
    finally:
        if server.returncode is None:
            os.killpg(server.pid, signal.SIGKILL)
    assert server.returncode == 0
    processes = json.loads((work / "report.json").read_text())["processes"]
    assert all(process["checked"] and not process["notes"] for process in processes)
    assert sum(process["collector"]["collections"] for process in processes) >= 2


@contextlib.contextmanager
def connection_to(port):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection, connection.makefile("rwb") as stream:
        yield stream


def send(stream, message):
    stream.write(message)
    stream.flush()
    return stream.readline()


def exercise_store(port, put, get, seed):
    """Stores, replaces and reads back seeded values."""
    generator, stored = random.Random(seed), {}
    with connection_to(port) as stream:
        for _ in range(2000):
            key = b"%d:%d" % (seed, generator.randrange(1200))
            assert get(stream, key) == stored.get(key)
            stored[key] = generator.randbytes(generator.randrange(1, 8000))
            put(stream, key, stored[key])
        assert all(get(stream, key) == value for key, value in stored.items())


def redis(stream, *words):
    reply = send(stream, b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words))
    if reply == b"$-1\r\n":
        return None
    return stream.read(int(reply[1:]) + 2)[:-2] if reply.startswith(b"$") else reply.strip()


def test_redis_with_background_saves(work):
    def put(stream, key, value):
        assert redis(stream, b"SET", key, value) == b"+OK"

    port = free_port()
    with serving(work, port, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "log"):
        with ThreadPoolExecutor(CLIENTS) as pool, connection_to(port) as control:
            clients = [pool.submit(exercise_store, port, put, lambda s, key: redis(s, b"GET", key), seed)
                       for seed in range(CLIENTS)]
            finished = False
            while not finished:
                finished = all(client.done() for client in clients)
                assert redis(control, b"BGSAVE").startswith(b"+")
                wait_for(lambda: b"rdb_bgsave_in_progress:0" in redis(control, b"INFO", b"persistence"))
                assert b"rdb_last_bgsave_status:ok" in redis(control, b"INFO", b"persistence")
            for client in clients:
                client.result()
            keys = int(redis(control, b"DBSIZE")[1:])
    assert f"{keys} keys read" in work.execute("redis-check-rdb", "dump.rdb").out


def test_memcached_with_four_threads(work):
    def put(stream, key, value):
        assert send(stream, b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value)) == b"STORED\r\n"

    def get(stream, key):
        header = send(stream, b"get %s\r\n" % key)
        return None if header == b"END\r\n" else stream.read(int(header.split()[3]) + 7)[:-7]

    port = free_port()
    with serving(work, port, "memcached", "-l", "127.0.0.1", "-p", port, "-t", 4, "-m", 256, "-u", "nobody"):
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(lambda seed: exercise_store(port, put, get, seed), range(CLIENTS)))


def test_nginx_with_workers_and_a_reload(work):
    port = free_port()

    def configure(word):
        (work / "nginx.conf").write_text(f"""
            daemon off; worker_processes 2; pid nginx.pid; events {{ }}
            http {{
                access_log off; connection_pool_size 8k;
                {" ".join(f"{kind}_temp_path .;" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])}
                server {{ listen 127.0.0.1:{port}; location / {{ return 200 "{word} $uri"; }} }}
            }}""")

    def ask(client, path):
        client.request("GET", path)
        return client.getresponse().read().decode()

    def ask_once():
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
            with contextlib.suppress(ConnectionError):
                return ask(client, "/")

    def load(word):
        clients = [http.client.HTTPConnection("127.0.0.1", port, timeout=60) for _ in range(200)]
        for turn in range(5):
            for number, client in enumerate(clients):
                assert ask(client, f"/{turn}/{number}") == f"{word} /{turn}/{number}"
        for client in clients:
            client.close()

    def workers():
        master = (work / "nginx.pid").read_text().strip()
        with open(f"/proc/{master}/task/{master}/children") as children:
            return set(children.read().split())

    configure("first")
    with serving(work, port, "nginx", "-p", work.folder, "-e", "error.log", "-c", "nginx.conf"):
        load("first")
        old = workers()
        configure("second")
        os.kill(int((work / "nginx.pid").read_text()), signal.SIGHUP)
        wait_for(lambda: not workers() & old and ask_once() == "second /")
        load("second")


PYTHON_JOB = """
import hashlib, json
from concurrent.futures import ThreadPoolExecutor
def job(seed):
    rows = [{"n": n * seed, "text": str(n) * 20} for n in range(8000)]
    return hashlib.sha256(json.dumps(json.loads(json.dumps(rows))).encode()).hexdigest()
print(*ThreadPoolExecutor(4).map(job, range(12)))
"""
MAKEFILE = "all: $(patsubst %.c,%.o,$(wildcard *.c))\n\t@cat *.o | cksum; rm *.o\n%.o: %.c\n\t@gcc -O2 -c $<\n"


@pytest.mark.parametrize("command", [
    ["xz", "-T2", "-1", "--block-size=256K", "-c", "data"],
    ["make", "-j3"],
    ["env", "PYTHONMALLOC=malloc", "/usr/bin/python3", "-c", PYTHON_JOB]], ids=["xz", "make", "python"])
def test_parallel_tools_give_the_same_bytes(work, command):
    generator = random.Random(1)
    (work / "data").write_text(" ".join(str(generator.randrange(10000)) for _ in range(600000)))
    (work / "Makefile").write_text(MAKEFILE)
    for unit in range(6):
        (work / f"unit{unit}.c").write_text("#include <stdio.h>\n" + "".join(
            f'int f{n}(int x) {{ while (x % {n + unit + 2}) x += printf("%d", x); return x; }}\n' for n in range(30)))
    native = work.execute(*command)
    result = work.report(*COLLECT, "--system", "--", *command)
    assert (result.status, result.out) == (0, native.out)
    skip_if_landlocked(result)
    assert sum(process["collector"]["collections"] for process in result.processes) > 0
