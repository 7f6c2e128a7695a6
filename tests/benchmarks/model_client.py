"""What the client adds to a turn: `PYTHONPATH=tests python tests/benchmarks/model_client.py`."""

import multiprocessing
import statistics
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from agentdesk.harness.model import Request
from agentdesk.harness.model.client import Client
from support.referee.wire import events

TURNS = 500
CALL = {"type": "tool_use", "id": "toolu_1", "name": "bash", "input": {"command": "pytest -q"}}
BLOCKS = [{"type": "thinking", "thinking": "", "signature": "s" * 64}, CALL]
STREAM = b"".join(events({"content": BLOCKS, "stop_reason": "tool_use", "usage": {"output_tokens": 20}}))


class Instant(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(STREAM), STREAM))


def measure(client, pairs):
    def pair(n):
        result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": f"line {n:4} of the output\n" * 56}
        return [{"role": "assistant", "content": BLOCKS}, {"role": "user", "content": [result]}]

    request = Request("main", "claude-opus-5-6", "Be brief.", [], [m for n in range(pairs) for m in pair(n)], 1000)
    wall, cpu = [], []
    for _ in range(TURNS):
        started, used = time.perf_counter(), time.process_time()
        client.complete(request, print)
        wall.append(time.perf_counter() - started)
        cpu.append(time.process_time() - used)
    wall_ms, cpu_ms = (statistics.median(times) * 1000 for times in (wall, cpu))
    print(f"{2 * pairs:5} messages: median {wall_ms:.2f} ms a request, {cpu_ms:.2f} ms of it the client's CPU")


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", 0), Instant) as server:
        serving = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
        serving.start()
        client = Client("", f"http://127.0.0.1:{server.server_port}")
        for pairs in (1, 200, 2000):
            measure(client, pairs)
