"""Watches a stack as an open console, Prometheus and a trace collector would, until it is stopped.

Usage: watch_stack.py ROUTER_URL COLLECTOR_PORT
"""

import http.server
import itertools
import json
import sys
import threading
import time
import urllib.request

SCRAPE_SECONDS = 5
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Collector(http.server.BaseHTTPRequestHandler):
    received = 0

    def do_POST(self) -> None:
        Collector.received += len(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def fetch(url: str) -> bytes:
    with OPENER.open(url, timeout=30) as response:
        return bytes(response.read())


def main(router: str, collector_port: int) -> None:
    server = http.server.HTTPServer(("127.0.0.1", collector_port), Collector)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for second in itertools.count():
        for path in ("status", "explain", "history"):
            fetch(f"{router}/{path}")
        if second % SCRAPE_SECONDS == 0:
            workers = json.loads(fetch(f"{router}/prometheus/targets"))
            for service in [router, *(f"http://{worker['targets'][0]}" for worker in workers)]:
                fetch(f"{service}/metrics")
        print(f"Watched for {second} s, and took {Collector.received:,} bytes of spans", flush=True)
        time.sleep(1)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
