"""Throughput of servers that the benchmark starts on the loopback interface."""
import re
import socket
import subprocess
import time
from statistics import geometric_mean

from .harness import ENVIRONMENT, Bench, Command, Failure, Metric, Row, Sample, Suite

HOST = "127.0.0.1"
PATIENCE_SECONDS = 60
THROUGHPUT = Metric("throughput", "requests/s")

NGINX_CONFIGURATION = """
daemon off;
worker_processes 1;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen {host}:{port};
        location / {{ return 200 "$request_uri from $remote_addr\\n"; }}
    }}
}}
"""


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for_port(server: "subprocess.Popen[bytes]", port: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.02)
    raise Failure("the server did not start")


def serve(bench: Bench, tool: str, command: Command, port: int, client: Command) -> str:
    """Returns what the client printed."""
    with bench.started(tool, command) as server:
        wait_for_port(server, port)
        try:
            load = subprocess.run(client, env=ENVIRONMENT, capture_output=True, text=True, check=True,
                                  timeout=PATIENCE_SECONDS)
            server.terminate()
            server.wait(PATIENCE_SECONDS)
        except (subprocess.SubprocessError, FileNotFoundError) as error:
            raise Failure(str(error)) from error
    return load.stdout


def redis(bench: Bench, tool: str) -> Sample:
    port = free_port()
    printed = serve(bench, tool, ["redis-server", "--bind", HOST, "--port", str(port), "--save", ""], port,
                    ["redis-benchmark", "-h", HOST, "-p", str(port), "-t", "set,get,lpush,hset", "-n", "500000",
                     "-r", "200000", "-P", "16", "--csv"])
    return {THROUGHPUT: geometric_mean(map(float, re.findall(r'^"[A-Z]+","([\d.]+)"', printed, re.MULTILINE)))}


def nginx(bench: Bench, tool: str) -> Sample:
    port = free_port()
    (bench.folder / "nginx.conf").write_text(NGINX_CONFIGURATION.format(host=HOST, port=port))
    printed = serve(bench, tool, ["nginx", "-e", "stderr", "-p", bench.folder, "-c", "nginx.conf"], port,
                    ["wrk", "--threads=1", "--connections=32", "--duration=2s", f"http://{HOST}:{port}/page"])
    rate = re.search(r"Requests/sec: +([\d.]+)", printed)
    if not rate or "Non-2xx" in printed or "Socket errors" in printed:
        raise Failure(printed)
    return {THROUGHPUT: float(rate[1])}


SUITE = Suite("servers", "Servers under load", ("native", "run", "collect"), [Row("redis", redis), Row("nginx", nginx)])
